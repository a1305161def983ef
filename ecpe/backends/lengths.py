"""Prompt lengths without the model's tokenizer."""

from collections.abc import Sequence

from ecpe.backends.protocol import Message

_TOKENS_A_MESSAGE = 5


def likely_tokens(messages: Sequence[Message]) -> int:
    """An estimate that leans high, for windows and for `--dry-run`."""
    ascii, other = _characters(messages)
    return round(ascii / 3.6 + other * 1.2) + _TOKENS_A_MESSAGE * len(messages)


def fewest_tokens(messages: Sequence[Message]) -> int:
    """No tokenizer gives fewer for ordinary text: a server that does has cut the prompt."""
    ascii, other = _characters(messages)
    return round(ascii / 6 + other / 5)


def _characters(messages: Sequence[Message]) -> tuple[int, int]:
    text = "".join(message["content"] for message in messages)
    ascii = len(text.encode("ascii", "ignore"))
    return ascii, len(text) - ascii
