"""The file formats of the benchmark corpora."""

import json
import re
from collections.abc import Iterator

from ecpe.schema import NEUTRAL, Document, Example

_PAIR = re.compile(r"\((\d+), *(\d+)\)")
_RECCON_STRAYS = {
    "happy": "happiness",
    "happines": "happiness",
    "excited": "happiness",
    "sad": "sadness",
    "surprised": "surprise",
    "angry": "anger",
}


def parse_ecf(text: str) -> Iterator[Example]:
    for id, pairs, lines in _blocks(text):
        rows = [line.split(" | ") for line in lines]
        document = Document.of(id, ((row[1], row[3]) for row in rows))
        yield Example(document, pairs, tuple(row[2] for row in rows))


def parse_reccon(text: str) -> Iterator[Example]:
    for id, (turns,) in json.loads(text).items():
        pairs = frozenset(
            (turn["turn"], cause)
            for turn in turns
            for cause in turn.get("expanded emotion cause evidence", ())
            if isinstance(cause, int)  # "b" marks a cause that is not in the text
        )
        document = Document.of(id, ((turn["speaker"], turn["utterance"]) for turn in turns))
        emotions = tuple(_RECCON_STRAYS.get(turn["emotion"], turn["emotion"]) for turn in turns)
        yield Example(document, pairs, emotions)


def parse_english_clauses(text: str) -> Iterator[Example]:
    return _clauses(text, word_gap=" ")


def parse_chinese_clauses(text: str) -> Iterator[Example]:
    """The corpus puts spaces between words; written Chinese has none."""
    return _clauses(text, word_gap="")


def _clauses(text: str, word_gap: str) -> Iterator[Example]:
    for id, pairs, lines in _blocks(text):
        rows = [line.split(",", 3) for line in lines]
        document = Document.of(id, ((None, word_gap.join(row[3].split())) for row in rows))
        # A few clauses have two labels joined by "&"; the first stands for the clause.
        emotions = tuple(NEUTRAL if row[1] == "null" else row[1].split("&")[0] for row in rows)
        yield Example(document, pairs, emotions)


def _blocks(text: str) -> Iterator[tuple[str, frozenset[tuple[int, int]], list[str]]]:
    """A header `id length`, a line of pairs that may be empty, then a line a unit."""
    lines = text.rstrip().split("\n")
    at = 0
    while at < len(lines):
        try:
            id, length = lines[at].split()
            units = lines[at + 2 : at + 2 + int(length)]
        except ValueError:
            raise ValueError(f"line {at + 1} should hold a document's id and length") from None
        if not units or len(units) != int(length):
            raise ValueError(f"document {id}, from line {at + 1}, is cut short")
        yield id, frozenset((int(i), int(j)) for i, j in _PAIR.findall(lines[at + 1])), units
        at += 2 + len(units)
