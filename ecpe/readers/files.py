"""A file, or standard input, as documents."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer

from ecpe.errors import EcpeWarning, InputError
from ecpe.readers.records import as_example, read_records
from ecpe.readers.transcript import read_transcript
from ecpe.schema import Document, Example

MAX_BYTES = 256 * 2**20
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".srt", ".vtt")
# Those of the languages that ecpe has prompts for. Among all encodings, a short text is misread.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "gb18030", "big5"]
_FORMATS = "ecpe reads JSONL and `Speaker: text` transcripts"


def read_documents(path: Path, name: str | None = None) -> Iterator[Document]:
    """JSONL streams, a document a line. Any other file is one transcript."""
    id, name = name or path.stem, name or str(path)
    with _opened(path, name) as (file, head):
        if path.suffix.lower() in _TABLE_SUFFIXES:
            raise InputError(f"{name}: {_FORMATS}, not {path.suffix}. Save it as one of those.")
        if (
            path.suffix.lower() in _JSON_SUFFIXES
            or head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] == b"{"
        ):
            yield from (document for document, _, _ in _records(file, head, name))
        elif path.stat().st_size > MAX_BYTES:
            raise InputError(f"{name} is over the limit of 256 MB for a transcript. Split it.")
        else:
            yield read_transcript(_decoded(file.read(), name), name, id)


def read_text(path: Path, expected: str) -> str:
    """`expected` says, in an error, what kind of file was wanted."""
    with _opened(path, str(path), expected) as (file, _):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of 256 MB. Split it.")
        return _decoded(file.read(), str(path), expected)


def read_labelled(path: Path) -> Iterator[Example]:
    with _opened(path, str(path)) as (file, head):
        yield from (as_example(*labelled) for labelled in _records(file, head, str(path)))


@contextmanager
def _opened(path: Path, name: str, expected: str = _FORMATS) -> Iterator[tuple[BinaryIO, bytes]]:
    if path.is_dir():
        raise InputError(f"{name} is a folder. Name its files, as in {path / '*.txt'}.")
    try:
        with path.open("rb") as file:
            if not (head := file.peek(1024)):
                raise InputError(f"{name} is empty. {expected}.")
            yield file, head
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


def _decoded(content: bytes, name: str, expected: str = _FORMATS) -> str:
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{name} is not a text file, or not UTF-8. {expected}.")
    if not text.encoding.startswith(("utf", "ascii")):
        remedy = "If its letters look wrong, save it as UTF-8."
        warnings.warn(f"{name} was read as {text.encoding}. {remedy}", EcpeWarning, 1)
    return str(text)


def _records(file: BinaryIO, head: bytes, name: str) -> Iterator[tuple[Document, Any, str]]:
    record = None
    with io.TextIOWrapper(file, json.detect_encoding(head), errors="surrogateescape") as text:
        for record in read_records(_lines(text, name), name):
            yield record
    if record is None:
        raise InputError(f"{name} is empty. {_FORMATS}.")


def _lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    number = 1
    try:
        while line := text.readline(MAX_BYTES):
            if len(line) == MAX_BYTES:
                raise InputError(f"{name}, line {number}: over the limit of 256 MB. Split it.")
            line.encode()
            yield line
            number += 1
    except UnicodeError as error:
        raise InputError(f"{name}, line {number}: not UTF-8 text. Save it as UTF-8.") from error
