"""A run whose documents are worked on by Ray's workers."""

import asyncio
import os
import warnings
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import cache
from importlib.util import find_spec
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from ecpe.backends.cache import default_path
from ecpe.errors import EcpeError, EcpeWarning, InputError, needs_extra
from ecpe.runs.cluster.identity import SharedSession
from ecpe.runs.cluster.joining import check_reachable
from ecpe.runs.cluster.layout import batches
from ecpe.runs.cluster.link import Link, linked
from ecpe.runs.cluster.messages import Batch, Layout, Order, Report, Request
from ecpe.runs.job import Outcome
from ecpe.runs.settings import Settings, local_path
from ecpe.schema import Document, Result

_BACKLOG = 4  # batches that may be out, for each that can be worked on


class RaySession(SharedSession):
    def __init__(self, settings: Settings, labels: Sequence[str] | None = None) -> None:
        _check(settings)
        self._given = settings.model_dump(mode="json", exclude_unset=True)
        address = settings.ray_address or os.environ.get("RAY_ADDRESS")
        self._address = None if address == "local" else address or None
        self._layout: Layout | None = None
        self._models: list[dict[str, Any]] = []  # each new thing that workers said of them
        self._reports: dict[int, Report] = {}
        self._warn = cache(lambda text: warnings.warn(text, EcpeWarning, 1))
        super().__init__(settings, labels)

    async def _open_models(self, stack: AsyncExitStack) -> None:
        self._order = self._new_order()
        if self._address:
            await asyncio.to_thread(check_reachable, self._address)
        elif self._order.model == "served":  # find a missing key or server before Ray starts
            await super()._open_models(stack)

    async def results(self, documents: Iterable[Document]) -> AsyncIterator[Result]:
        documents = map(self._noted, documents)
        if not (first := list(islice(documents, 1))):
            return
        link = await self._opened.enter_async_context(linked(self._order))
        self._layout = layout = (await link.receive()).layout
        assert layout
        try:
            async for report in self._in_order(link, layout, chain(first, documents)):
                for done in report.done:
                    kept_apart = {"candidates": done.candidates, "trace": done.trace}
                    result = done.result.model_copy(update=kept_apart)
                    yield self._unless_outage(Outcome(result, done.server_failed))
                if report.failure:
                    report.failure.throw()
        except EcpeError:
            link.send(Request(stop=True))
            with suppress(EcpeError):  # calls in flight are paid for, so let them reach the cache
                while self._gateways and not link.is_over:
                    await self._listen(link)
            raise
        while not link.is_over:  # for the last warnings
            await self._listen(link)

    async def _in_order(
        self, link: Link, layout: Layout, documents: Iterable[Document]
    ) -> AsyncIterator[Report]:
        """Only a bounded number of batches is ever out, which bounds every process's memory."""
        unsent, sent, more = batches(documents, layout.workers), 0, True
        for number in count():
            while more and sent - number < _BACKLOG * layout.workers * layout.batches_at_once:
                if batch := next(unsent, None):
                    link.send(Request(batch=Batch(number=sent, documents=batch).line()))
                    sent += 1
                else:
                    link.send(Request())
                    more = False
            if number == sent:
                return
            while number not in self._reports:
                await self._listen(link)
            yield self._reports.pop(number)

    async def _listen(self, link: Link) -> None:
        news = await link.receive()
        if news.warning:
            self._warn(news.warning)
        if news.report:
            report = Report.read(news.report)
            self._reports[report.number] = report
            self.usage.merge(report.usage)
            for role, keys in report.distrusted.items():
                self._gateways[role].distrusted.update(keys)
            if report.models and report.models not in self._models:
                self._models.append(report.models)

    def _noted(self, document: Document) -> Document:
        self.job(document)  # which notes the method and the templates that it needs
        return document

    def effective_settings(self) -> dict[str, Any]:
        workers = self._layout.workers if self._layout else None
        return super().effective_settings() | {"engine": "ray", "workers": workers}

    def _of_models(self) -> dict[str, Any]:
        if self._models:
            return self._models[-1]
        names = {role: gateway.backend.name for role, gateway in self._gateways.items()}
        return {"context_window": self._window, **names}

    def _new_order(self) -> Order:
        settings = self.settings
        model: Any = "encoder" if self._folders else "none"
        loaded = [local_path(getattr(settings, role)) for role in self._gateways]
        if loaded:
            model = "loaded" if any(loaded) else "served"
        # A loaded model's default is the size of its own batch, and no limit on the others.
        shared = loaded and (not all(loaded) or "concurrency" in self._given)
        if shared and (settings.workers or 0) > self._width:
            self._warn(f"--concurrency {self._width} has calls for only that many --workers.")
        return Order(
            settings=self._given,
            labels=list(self._labels),
            folder=str(Path.cwd()),
            cache=str(default_path().absolute()) if settings.cache and self._gateways else None,
            identity=self._identity(),
            address=self._address,
            model=model,
            concurrency=self._width if shared else None,
        )


def _check(settings: Settings) -> None:
    with needs_extra("ray", "--engine ray"):
        for name in ("ray", "pyarrow"):
            if not find_spec(name):
                raise ModuleNotFoundError(name=name)
    for model in (settings.model, settings.retriever):
        if not isinstance(model, str | None):
            raise InputError(
                f"A {type(model).__name__} object cannot be sent to Ray's workers. Name the model, "
                'as in "openai:NAME" or "langchain:PROVIDER:NAME", or leave out the engine.'
            )
