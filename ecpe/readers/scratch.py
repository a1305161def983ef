"""Room on disk, so that memory does not grow with the input."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ecpe.errors import RunStopped


@contextmanager
def scratch(schema: str) -> Iterator[sqlite3.Connection]:
    """A database that no other process can open, and that is gone however this one ends."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.executescript(schema)
            yield database
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IO", "SQLITE_CANTOPEN")):
            raise
        raise RunStopped(f"Cannot keep the input: {error}. Make room, or set TMPDIR.") from error
