"""`--vectors DIR`: audio, visual or other features, one vector of each kind a turn."""

import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ecpe.backends.protocol import Vectors
from ecpe.errors import InputError
from ecpe.schema import Document

_LAYOUT = "Save each kind as NAME.npz, with a (turns, width) array under each document's id."
_ECF_TABLES = "[!.]*_embedding_*.npy"
_ECF_SPLITS = ("train.txt", "dev.txt", "test.txt")
_ECF_DIALOGUE = re.compile(rb"^(\d+) (\d+)\s*$", re.MULTILINE)


class VectorFiles:
    """Arrays are read as they are asked for: ECF's take a gigabyte."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        paths = [*folder.glob("[!.]*.npz"), *folder.glob(_ECF_TABLES)]
        by_kind = {path.stem: path for path in paths}
        for path in set(paths) - set(by_kind.values()):
            raise InputError(f"{path} and {by_kind[path.stem]} are of one kind. Remove one.")
        self._arrays = {
            path: _archive(path) if path.suffix == ".npz" else _ecf_table(path)
            for _, path in sorted(by_kind.items())
        }
        if not self._arrays:
            raise InputError(f"{folder} is not a folder of vectors. {_LAYOUT}")
        self.widths = {
            path.stem: self._array(path, next(iter(arrays))).shape[1]
            for path, arrays in self._arrays.items()
        }

    def of(self, document: Document) -> Vectors:
        """A row a unit, with the kinds side by side."""
        parts = []
        for path, arrays in self._arrays.items():
            if document.id not in arrays:
                raise InputError(
                    f"{path} has nothing for document {document.id!r}. `ecpe read` shows the ids."
                )
            parts.append(part := self._array(path, document.id))
            if part.shape != (wanted := (len(document.units), self.widths[path.stem])):
                raise InputError(
                    f"{path}: document {document.id!r} has the shape {part.shape}, not {wanted}. "
                    "Give every turn a row of the same width, in order."
                )
            for row in np.flatnonzero(~np.isfinite(part).all(1)):
                raise InputError(
                    f"{path}: turn {row + 1} of document {document.id!r} holds a value that is "
                    "not a finite number. Replace it, with its column's mean for example."
                )
        return np.concatenate(parts, 1)

    def _array(self, path: Path, id: str) -> Vectors:
        with _reading(path), np.errstate(over="ignore"):
            array = np.asarray(self._arrays[path][id], np.float32)
        if array.ndim != 2 or not array.size:
            raise InputError(f"{path}: document {id!r} has the shape {array.shape}. {_LAYOUT}")
        return array


def _archive(path: Path) -> Mapping[str, Any]:
    with _reading(path):
        arrays = np.load(path, allow_pickle=False)
    if not isinstance(arrays, Mapping) or not arrays:
        raise InputError(f"{path} holds no named arrays. {_LAYOUT}")
    return arrays


def _ecf_table(path: Path) -> Mapping[str, Any]:
    """Row 0 is nobody's. The rest follow the dialogues of all three splits, in order of id."""
    lengths: dict[int, int] = {}
    for split in (path.with_name(name) for name in _ECF_SPLITS):
        if not split.is_file():
            raise InputError(f"{split} is missing. Put ECF's three splits beside {path.name}.")
        lengths |= {int(id): int(turns) for id, turns in _ECF_DIALOGUE.findall(split.read_bytes())}
    ids = sorted(lengths)
    starts = list(accumulate((lengths[id] for id in ids), initial=1))
    with _reading(path):
        table = np.lib.format.open_memmap(path, "r")
    if not ids or table.ndim != 2 or len(table) != starts[-1]:
        raise InputError(
            f"{path} has the shape {table.shape}, but the splits beside it call for "
            f"{starts[-1]:,} rows. Use ECF's own tables and splits, whole."
        )
    return {str(id): table[starts[k] : starts[k + 1]] for k, id in enumerate(ids)}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, OSError, TypeError, ValueError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: it is damaged, or holds other things than arrays of numbers. "
            f"{_LAYOUT}"
        ) from error
