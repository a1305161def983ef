"""How work is shared out: documents into batches, and a cluster and its calls among workers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil

from ecpe.runs.cluster.messages import Layout, Order
from ecpe.schema import Document

_MOST_DOCUMENTS, _ENOUGH_UNITS = 16, 1000  # in a batch
_MOST_ON_A_MACHINE = 8  # by default, since each holds a copy of the model


def batches(documents: Iterable[Document], workers: int) -> Iterator[list[Document]]:
    """They start small, so that results start soon and a short input reaches every worker."""
    batch: list[Document] = []
    made = units = 0
    for document in documents:
        batch.append(document)
        units += len(document.units)
        if len(batch) == min(1 + made // workers, _MOST_DOCUMENTS) or units >= _ENOUGH_UNITS:
            yield batch
            batch, made, units = [], made + 1, 0
    if batch:
        yield batch


def layout_for(order: Order, nodes: Sequence[Mapping[str, float]]) -> Layout:
    """`nodes` has each machine's resources."""
    gpus = sum(int(node.get("GPU", 0)) for node in nodes) if order.model == "loaded" else 0
    cpus = [int(node["CPU"]) for node in nodes if node.get("CPU") and (not gpus or "GPU" in node)]
    if order.model == "loaded":
        usual = gpus or len(cpus)
    else:
        usual = sum(min(count, _MOST_ON_A_MACHINE) for count in cpus)
    workers = order.settings.get("workers") or usual or 1
    workers = min(workers, order.concurrency or workers)
    each: float = 1
    if order.model in ("encoder", "loaded") and not gpus:  # Ray gives torch a thread for each CPU
        while sum(count // (each + 1) for count in cpus) >= workers:
            each += 1
    if not order.address and workers > sum(cpus):  # a named cluster may grow, and ours cannot
        each = 100 * sum(cpus) // workers / 100
    return Layout(
        workers=workers,
        cpus=each,
        gpus=1 / ceil(workers / gpus) if gpus else 0,
        # Enough to fill a worker's calls while one batch waits for its last document.
        batches_at_once=2 + share_of(order.concurrency or 0, workers, 0) // (_MOST_DOCUMENTS // 2),
    )


def share_of(calls: int, workers: int, seat: int) -> int:
    """The first seats get the remainder. One past the last replaces a worker, and gets none."""
    return calls // workers + (seat < calls % workers)
