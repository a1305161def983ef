"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ecpe.cli.messages import say, stderr

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 15


class _Live:
    """Text that is worked out afresh whenever the bar is drawn."""

    def __init__(self, text: Callable[[], str]) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text()


@contextmanager
def progress(
    title: str, total: int, status: Callable[[], str] = str
) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step."""
    bar = Progress(
        title,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        "{task.fields[status]}",
        console=stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # only there would results collide with the bar
        disable=not stderr.is_terminal,
    )
    task, last_line = bar.add_task(title, total=total, status=_Live(status)), time.monotonic()

    def advance() -> None:
        nonlocal last_line
        bar.advance(task)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"{title} {bar.tasks[0].completed:,.0f}/{total:,} {status()}".strip())

    with bar:
        yield advance


def track(steps: Sequence[T], title: str) -> Iterator[T]:
    with progress(title, len(steps)) as advance:
        for step in steps:
            yield step
            advance()
