"""Plain `Speaker: text` transcripts."""

import re
import textwrap
import warnings
from collections import Counter

from ecpe.errors import EcpeWarning, InputError
from ecpe.readers.records import as_document
from ecpe.schema import MAX_UNIT_CHARACTERS, MAX_UNITS, Document

_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm])?"
_STAMP = rf"(?:[\[(][\d\s,./T-]{{0,14}}{_TIME}[\])]|{_TIME})"
_TURN = re.compile(
    rf"(?:{_STAMP}\s*(?:-\s*)?|\d{{1,5}}[.)]\s+|[-*]\s+)?"  # a time, a number or a bullet
    r"\**(?P<speaker>(?:[A-Z][\w'-]+, (?=[A-Z]))?@?[^\W\d_][^:\uff1a,!?;\"*\uff0c\u3002]{0,39}?)\**"
    rf"(?:\s*[\[(]{_TIME}[\])])?\s*"
    r"(?:(?:(?<!\d):|:(?!\d\d))(?![/\\)(])|\uff1a)"  # not the colon of a time, a URL or a smiley
    r"(?:\*\*(?=\s))?\s*(?P<text>.*)"
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # left by copying from a terminal or a log
_LINE_END = re.compile(r"\r\n?|\n")
_LONGEST_TITLE = 3
_SHAPE = "Begin each turn with a name and a colon, like `Ana: Hello`, or give the clauses as JSONL."


def read_transcript(text: str, name: str, id: str) -> Document:
    lines = _lines(text, name)
    uses = Counter(match["speaker"] for _, line in lines if (match := _TURN.fullmatch(line)))
    speakers = {name for name, count in uses.items() if count > 1 or _looks_like_a_name(name)}
    turns: list[tuple[str, list[str]]] = []
    title = []
    for number, line in lines:
        # An indented line can belong to a known speaker, but never brings in a new one.
        if (match := _TURN.fullmatch(line.strip())) and match["speaker"] in speakers:
            turns.append((match["speaker"], [match["text"]]))
        elif turns:
            turns[-1][1].append(line.strip())
        else:
            title.append(number)
    if not turns:
        raise InputError(f"{name} has no turns. {_SHAPE}")
    if len(title) > _LONGEST_TITLE:
        raise InputError(f"{name}, lines {title[0]} to {title[-1]}: no speaker. {_SHAPE}")
    if title:
        place = f"line {title[0]}" if len(title) == 1 else f"lines {title[0]} to {title[-1]}"
        warnings.warn(f"{name}, {place}: no speaker, so skipped as a title.", EcpeWarning, 1)
    units = [{"speaker": speaker, "text": "\n".join(said).strip()} for speaker, said in turns]
    return as_document({"units": units}, id, name)


def _lines(text: str, name: str) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    text = _COLOUR_CODE.sub("", text)
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(textwrap.dedent(_LINE_END.sub("\n", text)).split("\n"), 1):
        if len(line) > 2 * MAX_UNIT_CHARACTERS:
            limit = f"{MAX_UNIT_CHARACTERS:,} characters a turn"
            raise InputError(f"{name}, line {number}: over the limit of {limit}. Split it.")
        if len(lines) > 10 * MAX_UNITS:
            raise InputError(f"{name}: over the limit of {MAX_UNITS:,} units; split the document.")
        if line := line.lstrip("\ufeff\u200b\u200e\u200f").rstrip():
            lines.append((number, line))
    return lines


def _looks_like_a_name(speaker: str) -> bool:
    """As against the start of a sentence, such as `Here is the thing:`."""
    words = speaker.split()
    lower = [word for word in words if word[0].islower()]
    return len(words) <= 2 or (len(words) <= 5 and len(lower) <= 2 and words[-1] not in lower)
