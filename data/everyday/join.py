"""Joins our labels to their sources' text: python -m data.everyday.join FOLDER.

Writes train.jsonl, dev.jsonl and test.jsonl there, which hold only real text. It keeps what it
downloads in FOLDER/downloads.

A line of labels/ names a text and gives its `checksum`. `turns` is the slice of a conversation
that was labelled, and `clauses` the characters of each clause of prose; with neither, the text is
one unit. A pair is its emotion's unit, its cause's, and then any span. `faults` lists the neutral
units that report a fault. A label with no `part` is for training.
"""

import json
import sys
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from data.everyday.sources import Sources, Turns

Record = dict[str, Any]

HERE = Path(__file__).parent
WRITTEN = [
    *sorted(HERE.glob("written/*.jsonl")),
    HERE.parent / "everyday-train.jsonl",
    HERE.parent / "everyday-prose-train.jsonl",
]
_ONE_IN_WITHOUT_SPEAKERS = 16  # subtitles and many transcripts name nobody


def checksum(text: Turns | str) -> str:
    return f"{zlib.crc32(json.dumps(text).encode()):08x}"


def joined(label: Record, sources: Sources) -> Record:
    text = sources.get(label["id"])
    if checksum(text) != label["checksum"]:
        sys.exit(f"{label['id']} is not the text that was labelled. Delete the downloads.")
    units: list[Record]
    if not isinstance(text, str):
        units = [{"speaker": who, "text": said} for who, said in text[slice(*label["turns"])]]
    elif "clauses" in label:
        units = [{"text": text[start:end]} for start, end in label["clauses"]]
    else:
        units = [{"speaker": "A", "text": text}]
    for n, emotion in label["emotions"].items():
        units[int(n) - 1]["emotion"] = emotion
    pairs = [
        {"emotion_unit": i, "cause_unit": j, "span": span or None} for i, j, *span in label["pairs"]
    ]
    return {"id": label["id"], "units": units, "pairs": pairs}


@cache
def faults() -> dict[str, list[int]]:
    """Return the units that report a fault, by their document's id."""
    return {label["id"]: label["faults"] for label in _labels() if "faults" in label}


def join(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sources = Sources(folder / "downloads")
    parts: dict[str, list[Record]] = {"train": [], "dev": [], "test": []}
    for label in _labels():
        parts[label.get("part", "train")].append(joined(label, sources))
    for record in parts["train"][::_ONE_IN_WITHOUT_SPEAKERS]:
        for unit in record["units"]:
            unit.pop("speaker", None)
    for name, records in parts.items():
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        (folder / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


def _labels() -> Iterator[Record]:
    for path in sorted(HERE.glob("labels/*.jsonl")):
        with path.open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)


if __name__ == "__main__":
    join(Path(sys.argv[1]))
