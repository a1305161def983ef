"""Files that appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ecpe.errors import InputError


def partial_path(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write beside `path`, and take its place only on success. A stopped run leaves the partial."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    stream = path.exists() and not path.is_file()  # such as /dev/stdout, which must stay in place
    partial = path if stream else partial_path(path)
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("w", encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    try:
        with file:
            yield file
    except BaseException:
        if not stream and not partial.stat().st_size:
            partial.unlink()
        raise
    partial.replace(path)
