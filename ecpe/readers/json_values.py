"""The values in a JSON or JSONL file."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple, TextIO

from ecpe.readers.decoding import lines, whole
from ecpe.readers.reading import Reading

_MARK = re.compile(r"[^\s\ufeff]")
_REMEDY = "Mend it, or export it again."


class Item(NamedTuple):
    """A conversation, or one message of one."""

    place: str
    id: str  # unless it has its own
    value: Any


def json_values(text: TextIO, reading: Reading) -> Iterator[Item]:
    """A value a line streams. Indented ones are parsed whole."""
    first = True
    for number, line in enumerate(lines(text, reading.name), 1):
        if not (line := line.strip()):
            continue
        try:
            value = json.loads(line)
        except (RecursionError, ValueError) as error:
            if first and isinstance(error, json.JSONDecodeError) and error.pos == len(line):
                yield from _spread_over_lines(whole(text, reading.name), reading)
                return
            raise reading.error(_problem(error), f"line {number}") from error
        first = False
        yield Item(f"line {number}", str(number), value)


def _spread_over_lines(content: str, reading: Reading) -> Iterator[Item]:
    number, start, end, ids = 1, 0, 0, count(1)
    while mark := _MARK.search(content, end):
        number, start = number + content.count("\n", start, mark.start()), mark.start()
        try:
            value, end = json.JSONDecoder().raw_decode(content, start)
        except (RecursionError, ValueError) as error:
            line = getattr(error, "lineno", number)
            raise reading.error(_problem(error), f"line {line}") from error
        yield Item(f"line {number}", str(next(ids)), value)


def _problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON at column {error.colno} ({error.msg}). {_REMEDY}"
    return f"nested too deep, or a number too long. {_REMEDY}"
