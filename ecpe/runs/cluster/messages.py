"""What passes between a run's processes, as lines of JSON."""

import json
import traceback
from typing import Any, Literal, NoReturn, Self

from pydantic import BaseModel

from ecpe.backends.gateway import Usage
from ecpe.errors import EcpeError, InputError, RunStopped
from ecpe.schema import Document, Event, Pair, Result


class Message(BaseModel):
    def line(self) -> str:
        return json.dumps(self.model_dump())  # pydantic's own writer refuses half a character

    @classmethod
    def read(cls, line: str | bytes) -> Self:
        return cls.model_validate(json.loads(line))


class Order(Message):
    """What the run is. It holds no key: workers read those from their own environment."""

    settings: dict[str, Any]  # as the user gave them
    labels: list[str]
    folder: str  # where relative paths start
    cache: str | None
    identity: dict[str, Any]  # what each worker must find the same on its machine
    address: str | None
    model: Literal["none", "encoder", "loaded", "served"]
    concurrency: int | None  # over all workers, if they share a limit


class Batch(Message):
    number: int
    documents: list[Document]


class Request(Message):
    """To the driver. One with neither field says that no more batches will come."""

    batch: str | None = None
    stop: bool = False


class Done(Message):
    """An outcome, with the fields that a result leaves out of its JSON."""

    result: Result
    candidates: list[Pair]
    trace: list[Event]
    server_failed: bool


class Failure(Message):
    kind: Literal["input", "stopped", "fault"]
    text: str

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, EcpeError):
            kind: Any = "input" if isinstance(error, InputError) else "stopped"
            return cls(kind=kind, text=str(error))
        if isinstance(error, OSError):
            return cls(kind="stopped", text=f"{error}.")
        return cls(kind="fault", text="".join(traceback.format_exception(error)))

    def throw(self) -> NoReturn:
        raise {"input": InputError, "stopped": RunStopped, "fault": RuntimeError}[self.kind](
            self.text
        )


class Report(Message):
    """On a batch: its documents' outcomes, as far as the first that stopped the run."""

    number: int
    done: list[Done] = []
    failure: Failure | None = None
    usage: Usage = Usage()
    distrusted: dict[str, list[str]] = {}  # cache keys, by role
    models: dict[str, Any] = {}


class Layout(Message):
    workers: int
    cpus: float  # for each worker
    gpus: float
    batches_at_once: int


class News(Message):
    """From the driver. One field is set."""

    layout: Layout | None = None
    report: str | None = None
    warning: str | None = None
    failure: Failure | None = None
    finished: bool = False
