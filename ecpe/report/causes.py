"""A pair's cause, as words."""

from typing import NamedTuple

from ecpe.schema import Pair, Result


class Cause(NamedTuple):
    """A unit's text, cut around the words that caused the emotion."""

    before: str
    words: str
    after: str
    is_marked: bool  # or else the words are the whole unit

    @classmethod
    def at(cls, text: str, span: tuple[int, int] | None) -> "Cause":
        start, end = span or (0, 0)
        if not 0 <= start < end <= len(text) or text[start:end].isspace():
            return cls("", text, "", False)
        return cls(text[:start], text[start:end], text[end:], True)

    @classmethod
    def of(cls, pair: Pair, result: Result) -> "Cause":
        return cls.at(result.units[pair.cause_unit - 1].text, pair.span)
