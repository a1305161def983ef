"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

from ecpe.errors import InputError, RunStopped

_DEVICES = (Path("/dev"), Path("/dev/fd"))


def partial_path(path: Path) -> Path:
    target = _followed(path)
    return target.with_name(target.name + ".partial")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write beside `path`, and take its place only on success. A stopped run leaves the partial."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    # Such as /dev/stdout, which must stay in place even when it leads to a file.
    if path.exists() and (not path.is_file() or path.parent in _DEVICES):
        with _writable(path):
            stream = _opened(path, "a")
        with stream:
            yield stream
        return
    partial = partial_path(path)
    with _writable(path):
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)  # another run may still be writing to it
        file = _opened(partial, "x")
        if path.exists():
            shutil.copymode(path, partial)  # a private file stays private
    ours = os.fstat(file.fileno())

    def is_ours() -> bool:
        return partial.exists() and os.path.samestat(ours, partial.stat())

    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
    except BaseException:
        if is_ours() and not partial.stat().st_size:
            partial.unlink()
        raise
    if not is_ours():
        raise RunStopped(f"{partial} was removed, or another run is writing {path}. Run it again.")
    try:
        partial.replace(_followed(path))
    except OSError as error:  # as on Windows, while the file is open in Excel
        raise RunStopped(
            f"Cannot replace {path}: {error.strerror}. The new file is complete: rename {partial}."
        ) from error


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _opened(path: Path, mode: Literal["a", "x"]) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="replace", newline="\n")


@contextmanager
def _writable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
