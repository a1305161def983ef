"""The process that runs Ray. It reads requests and writes news until its input is closed."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TextIO

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ecpe.errors import EcpeError
from ecpe.runs.cluster.hub import Hub, ask, ray_failed
from ecpe.runs.cluster.joining import join
from ecpe.runs.cluster.layout import layout_for
from ecpe.runs.cluster.messages import Failure, Layout, News, Order, Request


class Driver:
    def __init__(self, requests: TextIO, news: TextIO) -> None:
        self._scratch, self._news, self._writing = Path.cwd(), news, Lock()
        self._order = Order.read(requests.readline())
        self._requests: SimpleQueue[Request] = SimpleQueue()
        Thread(target=self._listen, args=[requests]).start()

    def run(self) -> None:
        try:
            self._run()
        except Exception as error:
            ours = error if isinstance(error, EcpeError) else ray_failed(error)
            self._tell(News(failure=Failure.of(ours)))

    def _run(self) -> None:
        order = self._order
        join(order.address, self._scratch)
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        layout = layout_for(order, [node["Resources"] for node in nodes if node["Alive"]])
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        limits = map(order.settings.get, ("requests_per_minute", "max_calls"))
        # Every call that may be in flight can be waiting there at once.
        hub: Any = (
            ray.remote(Hub)
            .options(num_cpus=0, scheduling_strategy=here, max_concurrency=10_000)
            .remote(*limits)
        )
        if order.cache:
            ask(hub.open_cache, order.cache)
        self._tell(News(layout=layout))
        warner = Thread(target=self._pass_warnings_on, args=[hub])
        warner.start()
        Thread(target=self._feed, args=[hub]).start()
        if order.address:
            self._warn_if_full(layout)
        for rows in _reports(order, layout, hub).iter_batches(batch_size=None, prefetch_batches=0):
            for number, report in zip(rows["number"], rows["report"], strict=True):
                self._tell(News(report=report))
                hub.release.remote(int(number))
        hub.warn.remote(None)
        warner.join()
        self._tell(News(finished=True))

    def _listen(self, requests: TextIO) -> None:
        """The input closes however the caller ends, even if it is killed."""
        try:
            for line in requests:
                self._requests.put(Request.read(line))
        finally:
            _end_descendants()
            shutil.rmtree(self._scratch, ignore_errors=True)
            os._exit(0)

    def _feed(self, hub: Any) -> None:
        while True:
            request = self._requests.get()
            if request.stop:
                ray.get(hub.stop.remote("The run has stopped."))
            ray.get(hub.receive.remote(request.batch))

    def _pass_warnings_on(self, hub: Any) -> None:
        while warning := ray.get(hub.warning.remote()):
            self._tell(News(warning=warning))

    def _warn_if_full(self, layout: Layout) -> None:
        free = ray.available_resources()
        if free.get("CPU", 0) < layout.cpus or free.get("GPU", 0) < layout.gpus:
            self._tell(News(warning="The cluster has no room for a worker. Waiting until it has."))

    def _tell(self, news: News) -> None:
        with self._writing:
            print(news.line(), file=self._news, flush=True)


def _reports(order: Order, layout: Layout, hub: Any) -> "ray.data.Dataset":
    from ecpe.runs.cluster.worker import Worker

    def batches(_: object) -> Iterator[dict[str, list[str]]]:
        for number in count():
            if (batch := ray.get(hub.batch.remote(number))) is None:
                return
            yield {"batch": [batch]}

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    # A block for each batch. Ray would gather 128 MB, but more is sent only as results return.
    context.target_max_block_size = 1
    pool = ray.data.ActorPoolStrategy(
        size=layout.workers,
        max_concurrent_calls_per_actor=layout.batches_at_once,
        max_tasks_in_flight_per_actor=layout.batches_at_once,
        enable_true_multi_threading=True,
    )
    return (
        ray.data.from_items([0])
        .map_batches(batches, batch_size=None, num_cpus=0)
        .map_batches(
            Worker,
            fn_constructor_args=(order.line(), layout.workers, hub),
            batch_size=None,
            compute=pool,
            num_cpus=layout.cpus,
            num_gpus=layout.gpus,
        )
    )


def _end_descendants() -> None:
    """A private cluster holds nothing to save. A named one frees the actors of a driver gone."""
    import psutil  # type: ignore[import-untyped]  # Ray brings it

    # Stopped first, or one might start another just after the list was made.
    stopped: set[Any] = set()
    while running := set(psutil.Process().children(recursive=True)) - stopped:
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= running
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    news = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever Ray prints must stay out of the news
    Driver(sys.stdin, news).run()
