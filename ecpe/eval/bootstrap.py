"""How much a score depends on which documents happened to be in the sample."""

from collections.abc import Sequence

import numpy as np

from ecpe.eval.metrics import Array, rates

RESAMPLES = 2000


def resampled_f1(arrays: Sequence[Array]) -> list[Array]:
    """Each array's F1 on the same resamples of its documents, so that differences are paired."""
    documents = len(arrays[0])
    flat = np.concatenate(arrays, axis=1).reshape(documents, -1)
    random = np.random.RandomState(0)  # numpy keeps this generator's stream in every version
    totals = np.stack(
        [
            np.bincount(random.randint(documents, size=documents), minlength=documents) @ flat
            for _ in range(RESAMPLES)
        ]
    ).reshape(RESAMPLES, -1, arrays[0].shape[-1])
    ends = np.cumsum([array.shape[1] for array in arrays])
    return [rates(part)[:, 2] for part in np.split(totals, ends[:-1], axis=1)]


def interval(values: Array) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def p_value(differences: Array) -> float:
    """Two-sided, and never 0: the resamples cannot show that."""
    against = min(np.sum(differences <= 0), np.sum(differences >= 0))
    return min(1.0, 2 * (int(against) + 1) / (len(differences) + 1))
