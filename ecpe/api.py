"""The Python API."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from ecpe.readers.layout import Layout
from ecpe.readers.objects import Source, read_source
from ecpe.report.results import Results
from ecpe.runs.engines import session_for
from ecpe.runs.settings import Settings


async def aextract(source: Source, **settings: Any) -> Results:
    """Like `extract`, on the caller's event loop."""
    layout, settings = Layout.taken_from(settings)
    checked = Settings.checked(settings)
    documents = read_source(source, layout)
    async with session_for(checked) as session:
        return Results([result async for result in session.results(documents)])


def extract(source: Source, **settings: Any) -> Results:
    """Find the emotion-cause pairs, and return one result for each document, in order.

    `source` is a transcript or prose as a string, the `Path` of a file or a folder, a list of chat
    messages, a DataFrame, a document, or any number of these. `settings` are the command's flags,
    such as `method="decc"`, `model="openai:NAME"` and `text_column="body"`. With none, the
    embedded model runs and no text leaves the machine.

    A document that fails has `status="failed"`. Bad input raises `InputError`. `RunStopped` means
    that the model cannot be used for now; calling again resumes from the reply cache.
    """
    # On a thread of its own, because the caller's may have a running loop, as a notebook's does.
    started: Future[asyncio.Task[Any] | None] = Future()

    async def run() -> Results:
        started.set_result(asyncio.current_task())
        return await aextract(source, **settings)

    with ThreadPoolExecutor(1, "ecpe") as thread:
        results = thread.submit(asyncio.run, run())
        try:
            return results.result()
        except KeyboardInterrupt:
            if task := started.result():
                with suppress(RuntimeError):  # the loop has closed already
                    task.get_loop().call_soon_threadsafe(task.cancel)
            raise
