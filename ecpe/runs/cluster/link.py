"""The caller's end of the pipes to the driver."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ecpe.runs.cluster.joining import environment
from ecpe.runs.cluster.messages import Failure, Message, News, Order

_GONE = Failure(kind="stopped", text="Ray ended suddenly. Check that it is up, and has memory.")


class Link:
    def __init__(self, requests: asyncio.StreamWriter, news: asyncio.StreamReader) -> None:
        self._requests, self._news = requests, news
        self.is_over = False

    def send(self, message: Message) -> None:
        if not self._requests.is_closing():  # if it is, `receive` will say so
            self._requests.write(message.line().encode() + b"\n")

    async def receive(self) -> News:
        line = await self._news.readline()
        news = News.read(line) if line.endswith(b"\n") else News(failure=_GONE)
        self.is_over = news.finished or news.failure is not None
        if news.failure:
            news.failure.throw()
        return news


@asynccontextmanager
async def linked(order: Order) -> AsyncIterator[Link]:
    # Ray puts sockets here, and macOS's own temporary folder has too long a path for one.
    within = os.environ.get("RAY_TMPDIR") or ("/tmp" if Path("/tmp").is_dir() else None)
    with tempfile.TemporaryDirectory(prefix="ecpe-", dir=within, ignore_cleanup_errors=True) as at:
        driver = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "ecpe.runs.cluster.driver"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            cwd=at,
            env=environment(order.address),
            start_new_session=True,  # Ctrl-C is for the caller, which then ends this in order
            limit=sys.maxsize,
        )
        assert driver.stdin
        assert driver.stdout
        try:
            link = Link(driver.stdin, driver.stdout)
            link.send(order)
            yield link
        finally:
            driver.stdin.close()
            await driver.wait()
