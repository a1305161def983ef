"""The formats that results are written in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

from rich.console import Console

from ecpe.errors import InputError
from ecpe.report.terminal import pairs_table
from ecpe.schema import Result

Format = Literal["table", "jsonl"]
_FORMAT_OF: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".txt": "table"}


def format_for(output: Path | None) -> Format:
    if output and output.suffix.lower() not in _FORMAT_OF:
        raise InputError(f"Cannot tell the format of {output}. Use .jsonl or .txt, or --format.")
    return _FORMAT_OF[output.suffix.lower()] if output else "table"


@contextmanager
def writing(
    format: Format, file: TextIO, settings: Callable[[], dict[str, object]]
) -> Iterator[Callable[[Result], None]]:
    """`settings` gives the run's effective settings, which are known once it has ended."""

    def write(result: Result) -> None:
        if format == "jsonl":
            print(result.model_dump_json(), file=file, flush=True)
        else:
            Console(file=file).print(pairs_table(result))

    yield write
