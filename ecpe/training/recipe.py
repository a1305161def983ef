"""The settings of a training run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    base: str = "FacebookAI/roberta-base"
    layers: int = 8  # how many of the top layers get an adapter
    rank: int = 32
    epochs: int = 4
    batch_size: int = 8
    learning_rate: float = 3e-4
    seed: int = 13
    bf16: bool = False
