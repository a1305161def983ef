"""Choosing the decision threshold on dev."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from ecpe.eval.metrics import PairCounts
from ecpe.schema import Example, Result

_STEPS = 100
_SMOOTHING = 5


def scores_of(result: Result) -> dict[tuple[int, int], float]:
    return {pair.key: pair.score for pair in result.candidates if pair.score is not None}


def best_threshold(
    examples: Sequence[Example], scores: Sequence[Mapping[tuple[int, int], float]]
) -> tuple[float, float]:
    """The threshold and its F1. Dev sets are small, so a broad peak beats a narrow spike."""
    curve = []
    for step in range(_STEPS):
        counts = PairCounts()
        for example, scored in zip(examples, scores, strict=True):
            counts.add(example.pairs, (p for p, score in scored.items() if score > step / _STEPS))
        curve.append(counts.f1)
    best = max(
        range(_STEPS), key=lambda k: fmean(curve[max(0, k - _SMOOTHING) : k + _SMOOTHING + 1])
    )
    return best / _STEPS, curve[best]
