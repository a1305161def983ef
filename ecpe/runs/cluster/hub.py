"""The one actor that all workers share. It stays on the caller's machine, with the cache."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ecpe.backends.cache import ReplyCache
from ecpe.backends.traffic import Turnstile
from ecpe.errors import EcpeError, RunStopped


class Hub:
    def __init__(self, per_minute: float | None, max_calls: int | None) -> None:
        self._turnstile = Turnstile(per_minute, max_calls)
        self._cache: ReplyCache | None = None
        self._seats: dict[str, int] = {}
        self._batches: dict[int, str] = {}  # those that have not been reported on
        self._attempts: Counter[int] = Counter()
        self._received, self._more_to_come = 0, True
        self._arrival = asyncio.Condition()
        self._warnings: asyncio.Queue[str | None] = asyncio.Queue()

    async def receive(self, batch: str | None) -> None:
        async with self._arrival:
            if batch is None:
                self._more_to_come = False
            else:
                self._batches[self._received] = batch
                self._received += 1
            self._arrival.notify_all()

    async def batch(self, number: int) -> str | None:
        """None past the last, and empty if it is done: Ray reruns a lost reader from the start."""
        async with self._arrival:
            await self._arrival.wait_for(lambda: number < self._received or not self._more_to_come)
        return self._batches.get(number, "") if number < self._received else None

    async def attempt(self, number: int) -> int:
        self._attempts[number] += 1
        return self._attempts[number]

    async def release(self, number: int) -> None:
        self._batches.pop(number, None)
        self._attempts.pop(number, None)

    async def seat(self, worker: str) -> int:
        """A restarted worker keeps its id, and so its share of the calls."""
        return self._seats.setdefault(worker, len(self._seats))

    async def warn(self, message: str | None) -> None:
        self._warnings.put_nowait(message)

    async def warning(self) -> str | None:
        return await self._warnings.get()

    async def admit(self) -> None:
        await self._turnstile.admit()

    async def hold(self, seconds: float) -> bool:
        return self._turnstile.hold(seconds)

    async def stop(self, reason: str) -> None:
        self._turnstile.stop(reason)

    async def open_cache(self, path: str) -> None:
        self._cache = ReplyCache(Path(path))

    async def get(self, key: str) -> str | None:
        return self._cache.get(key) if self._cache else None

    async def put(self, key: str, reply: str) -> None:
        if self._cache:
            self._cache.put(key, reply)


class HubTurnstile(Turnstile):
    """Asking the hub, and not dividing the limits, keeps them true when a worker starts anew."""

    def __init__(self, hub: Any) -> None:
        self._hub = hub

    async def admit(self) -> None:
        with _as_ours():
            await self._hub.admit.remote()

    def hold(self, seconds: float) -> bool:
        return bool(ask(self._hub.hold, seconds))

    def stop(self, reason: str) -> None:
        ask(self._hub.stop, reason)


class HubCache:
    def __init__(self, hub: Any) -> None:
        self._hub = hub

    def get(self, key: str) -> str | None:
        reply: str | None = ask(self._hub.get, key)
        return reply

    def put(self, key: str, reply: str) -> None:
        ask(self._hub.put, key, reply)

    def forget(self, keys: Iterable[str]) -> None:
        raise NotImplementedError("only the caller's session knows that a run is complete")


def ask(method: Any, *arguments: object) -> Any:
    with _as_ours():
        return ray.get(method.remote(*arguments))


@contextmanager
def _as_ours() -> Iterator[None]:
    try:
        yield
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, EcpeError):
            raise error.cause from None
        raise ray_failed(error) from None


def ray_failed(error: Exception) -> RunStopped:
    """Ray's own message is often a traceback, whose last line has the reason."""
    *_, reason = [type(error).__name__, *str(error).strip().splitlines()]
    return RunStopped(
        f"Ray failed: {reason.strip().rstrip('.')}. Check that the cluster is up, that this "
        "machine is in it, and that each has the same Python, Ray and ecpe."
    )
