"""What the Python API accepts, as documents."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ecpe.errors import InputError
from ecpe.readers.files import read_documents
from ecpe.readers.records import as_document
from ecpe.readers.transcript import read_transcript
from ecpe.schema import Document

Source = str | os.PathLike[str] | Document | Mapping[str, Any] | Iterable[Any]

_NOT_TURNS = ("system", "developer", "tool", "function")


def read_source(source: Source) -> list[Document]:
    single = isinstance(source, str | os.PathLike | Document | Mapping)
    items: list[Any] = [source] if single or not isinstance(source, Iterable) else list(source)
    if items and all(map(_is_message, items)):
        return [_conversation(items, "1")]
    documents = [document for n, item in enumerate(items, 1) for document in _read(item, str(n))]
    if not documents:
        raise InputError("The input is empty. Give a transcript, a Path, messages or documents.")
    return documents


def _read(item: object, id: str) -> Iterable[Document]:
    if isinstance(item, Document):
        return [item]
    if isinstance(item, os.PathLike):
        return read_documents(Path(item))
    if isinstance(item, str):
        # A string is never opened as a file: it may be anybody's text.
        if item.lower().endswith((".txt", ".jsonl")) and "\n" not in item and ": " not in item:
            raise InputError(f"A string is read as a transcript. For a file, pass Path({item!r}).")
        return [read_transcript(item, f"Text {id}", id)]
    if isinstance(item, Mapping):
        return [as_document(item, id, f"Document {id}")]
    if isinstance(item, list) and all(map(_is_message, item)):
        return [_conversation(item, id)]
    kind = type(item).__name__
    raise InputError(f"Cannot read a {kind}. Give a transcript, a Path, messages or documents.")


def _is_message(item: object) -> bool:
    if isinstance(item, Mapping):
        return "units" not in item and bool(item.keys() & {"text", "content", "role"})
    return isinstance(item, BaseModel) and hasattr(item, "text")  # a Unit, or a LangChain message


def _conversation(messages: list[Any], id: str) -> Document:
    units = []
    for message in messages:
        fields = message if isinstance(message, Mapping) else dict(message)
        role = fields.get("role") or fields.get("type")
        text = fields.get("text", fields.get("content"))
        if isinstance(text, list):
            parts = (part.get("text") if isinstance(part, Mapping) else part for part in text)
            text = "\n".join(part for part in parts if isinstance(part, str))
        if role not in _NOT_TURNS and (text or not role):
            units.append(
                {"speaker": fields.get("speaker") or fields.get("name") or role, "text": text}
            )
    return as_document({"units": units}, id, f"Messages {id}")
