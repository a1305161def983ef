"""A Ray Data actor: one session, opened once, for every batch that it is given."""

import asyncio
import os
import socket
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from threading import Thread
from typing import Any

import ray

from ecpe.backends.cache import Replies
from ecpe.backends.gateway import Usage
from ecpe.backends.protocol import Reply
from ecpe.errors import EcpeWarning, InputError, RunStopped
from ecpe.runs.cluster.hub import HubCache, HubTurnstile, ask
from ecpe.runs.cluster.identity import SharedSession
from ecpe.runs.cluster.layout import share_of
from ecpe.runs.cluster.messages import Batch, Done, Failure, Order, Report
from ecpe.runs.settings import Settings
from ecpe.schema import Document

_MOST_ATTEMPTS = 3
_usage_of_batch: ContextVar[Usage] = ContextVar("usage_of_batch")


class Worker:
    """Ray calls it from several threads. Their batches share one event loop, and so one limit."""

    def __init__(self, order: str, workers: int, hub: Any) -> None:
        self._order, self._workers, self._hub = Order.read(order), workers, hub
        self._seat = ask(hub.seat, ray.get_runtime_context().get_actor_id())
        self._session: asyncio.Task[_WorkerSession] | None = None
        self._loop = asyncio.new_event_loop()
        Thread(target=self._loop.run_forever, daemon=True).start()
        with suppress(OSError):  # on a machine that lacks it, only absolute paths can be found
            os.chdir(self._order.folder)
        self._pass_warnings_on()

    def __call__(self, rows: Mapping[str, Any]) -> dict[str, list[Any]]:
        work = (self._report(Batch.read(line)) for line in rows["batch"] if line)
        reports = [asyncio.run_coroutine_threadsafe(w, self._loop).result() for w in work]
        return {"number": [r.number for r in reports], "report": [r.line() for r in reports]}

    async def _report(self, batch: Batch) -> Report:
        report = Report(number=batch.number)
        try:
            if ask(self._hub.attempt, batch.number) > _MOST_ATTEMPTS:
                raise RunStopped(
                    f"A worker died {_MOST_ATTEMPTS} times at or just after document "
                    f"{batch.documents[0].id}. If it ran out of memory, lower --workers."
                )
            # Opened here, so that a model that kills its worker is not loaded again for ever.
            self._session = self._session or asyncio.create_task(self._open())
            await (await self._session).work(batch, report)
        except Exception as error:  # left to Ray, it would be logged, and shown as a traceback
            report.failure = Failure.of(error)
        return report

    async def _open(self) -> "_WorkerSession":
        order, values = self._order, dict(self._order.settings)
        if order.concurrency:
            values["concurrency"] = share_of(order.concurrency, self._workers, self._seat)
        with _naming_the_host(order, InputError, RunStopped):
            return await _WorkerSession(Settings.checked(values), order, self._hub).__aenter__()

    def _pass_warnings_on(self) -> None:
        pass_on = cache(lambda text: ask(self._hub.warn, text))

        def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
            if issubclass(category, EcpeWarning):
                pass_on(str(message))

        warnings.simplefilter("always", EcpeWarning)
        warnings.showwarning = show


@contextmanager
def _naming_the_host(order: Order, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        if not order.address:
            raise
        raise type(error)(f"On the worker at {socket.gethostname()}: {error}") from None


class _UsageByBatch(Usage):
    """So that a batch that is lost, and done again, is counted once."""

    def add(self, reply: Reply, cached: bool) -> None:
        _usage_of_batch.get().add(reply, cached)


class _WorkerSession(SharedSession):
    def __init__(self, settings: Settings, order: Order, hub: Any) -> None:
        self._order, self._hub = order, hub
        super().__init__(settings, order.labels)

    def _new_usage(self) -> Usage:
        return _UsageByBatch()

    def _open_cache(self, stack: AsyncExitStack) -> Replies:
        return HubCache(self._hub)

    async def _open_models(self, stack: AsyncExitStack) -> None:
        here, wanted = self._identity(), self._order.identity
        if differing := [name for name in wanted | here if here.get(name) != wanted.get(name)]:
            raise InputError(
                f"Not the same as where the run started: the {', the '.join(differing)}. "
                "Give every machine the same files at the same paths, and name any --base-url."
            )
        self._traffic.turnstile = HubTurnstile(self._hub)
        self._at_work = asyncio.Semaphore(self._documents_at_once)
        await super()._open_models(stack)

    async def work(self, batch: Batch, report: Report) -> None:
        _usage_of_batch.set(report.usage)
        ends = await asyncio.gather(*map(self._done, batch.documents), return_exceptions=True)
        if not all(isinstance(end, Done) and end.result.status == "ok" for end in ends):
            await self._traffic.settle(wait=True)  # their other calls are paid for too
        report.models = self._of_models()
        for role, gateway in self._gateways.items():
            report.distrusted[role], gateway.distrusted = list(gateway.distrusted), set()
        for end in ends:
            if isinstance(end, BaseException):
                raise end
            report.done.append(end)

    async def _done(self, document: Document) -> Done:
        async with self._at_work:
            with _naming_the_host(self._order, InputError):  # an embedded model is loaded now
                result, server_failed = await self.job(document).run()
        return Done(
            result=result,
            candidates=result.candidates,
            trace=result.trace,
            server_failed=server_failed,
        )
