"""`ecpe extract`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ecpe.cli.messages import INCOMPLETE, advise
from ecpe.cli.options import DryRun, with_settings
from ecpe.errors import InputError
from ecpe.readers.files import read_documents
from ecpe.report.writers import Format, format_for, writing
from ecpe.runs.output import partial_path, replacing
from ecpe.runs.settings import Settings
from ecpe.schema import Document, Result


@with_settings()
def extract(
    files: Annotated[
        list[Path],
        typer.Argument(help="JSONL files or `Speaker: text` transcripts; - for standard input."),
    ],
    format: Annotated[Format | None, typer.Option(help="Default: table, or as -o says.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .jsonl or .txt file to write.")
    ] = None,
    run_dir: Annotated[
        Path | None, typer.Option(help="Also keep the traces, scores and settings here.")
    ] = None,
    dry_run: DryRun = False,
    *,
    settings: Settings,
) -> None:
    """Find the emotion-cause pairs in your files."""
    format = format or format_for(output)
    if output and any(output.resolve() == file.resolve() for file in files):
        raise InputError(f"{output} is also an input. Write the results to another file.")
    with ExitStack() as stack:
        sources = [_rereadable(file, stack) for file in files]

        def documents() -> Iterator[Document]:
            return (document for source in sources for document in read_documents(*source))

        total = sum(1 for _ in documents())  # so that bad input is found before anything is paid

        from ecpe.cli import running
        from ecpe.runs.engines import session_for
        from ecpe.runs.folder import run_folder

        session = session_for(settings)
        if dry_run:
            return running.dry_run(documents(), session, as_json=format == "jsonl")
        file = stack.enter_context(replacing(output)) if output else None
        folder = stack.enter_context(run_folder(run_dir, [*files, output])) if run_dir else None
        write = stack.enter_context(writing(format, file or sys.stdout, session.effective_settings))

        def take(result: Result) -> None:
            write(result)
            if folder:
                folder.add(result)

        try:
            summary = running.run(session, documents(), total, take)
        except BaseException as stop:
            if output and partial_path(output).exists() and partial_path(output).stat().st_size:
                advise(stop, f"The results so far are in {partial_path(output)}.")
            raise
        if folder:
            folder.describe(session, **summary.as_dict())
    if summary.failed:
        raise typer.Exit(INCOMPLETE)


def _rereadable(file: Path, stack: ExitStack) -> tuple[Path, str | None]:
    """A pipe can be read only once, so it is kept in a private file for the length of the run."""
    if str(file) != "-" and not file.is_fifo():
        return file, None
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
    source = stack.enter_context(file.open("rb")) if file.is_fifo() else sys.stdin.buffer
    with copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy, str(file) if file.is_fifo() else "stdin"
