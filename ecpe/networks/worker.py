"""The one thread that networks run in: the caller's loop stays free, and torch keeps one pool."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")

_worker = ThreadPoolExecutor(1, "ecpe-network")


async def infer(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, torch.inference_mode()(work))
