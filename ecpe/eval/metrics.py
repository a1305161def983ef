"""Pair precision, recall and F1, pooled over documents."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class PairCounts:
    gold: int = 0
    predicted: int = 0
    correct: int = 0

    def add(self, gold: frozenset[tuple[int, int]], predicted: Iterable[tuple[int, int]]) -> None:
        """Count one document. A pair counts once, and its emotion label is not scored."""
        distinct = set(predicted)
        self.gold += len(gold)
        self.predicted += len(distinct)
        self.correct += len(gold & distinct)

    @property
    def precision(self) -> float:
        return _percent(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return _percent(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return _percent(2 * self.correct, self.gold + self.predicted)

    def as_dict(self) -> dict[str, float]:
        rates = {name: round(getattr(self, name), 2) for name in ("precision", "recall", "f1")}
        return {**rates, **vars(self)}


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
