"""A trained network at work: it reads a document once, then scores any of its pairs."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from ecpe.manifest import Manifest
from ecpe.networks.encoder import Heads
from ecpe.networks.folder import load_network
from ecpe.schema import Document

T = TypeVar("T")

# One thread for all of it: the caller's loop stays free, and torch keeps a single thread pool.
_worker = ThreadPoolExecutor(1, "ecpe-encoder")


@dataclass(frozen=True)
class Reading:
    emotions: list[dict[str, float]]  # for each unit, a distribution over the labels
    heads: Heads
    turns: Tensor
    speakers: Tensor

    async def causes(self, keys: Sequence[tuple[int, int]]) -> list[float]:
        """For each (target, candidate), P(cause | the target is emotional)."""
        rows = torch.tensor(keys) - 1
        logits = await _infer(lambda: self.heads.causes(self.turns, self.speakers, rows))
        return logits.sigmoid().tolist()


class Encoder:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._labels = manifest.labels
        self._network = load_network(folder, manifest)

    async def read(self, document: Document) -> Reading:
        return await _infer(lambda: self._read(document))

    def _read(self, document: Document) -> Reading:
        tokens, heads = self._network.tokenize(document), self._network.heads
        turns = self._network.turns(tokens)
        rows = heads.emotions(turns).softmax(1).tolist()
        emotions = [dict(zip(self._labels, row, strict=True)) for row in rows]
        return Reading(emotions, heads, turns, tokens.speakers)


async def _infer(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, torch.inference_mode()(work))
