"""Correcting a linear head by logistic regression that is regularised towards no change."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ecpe.encoders.tokens import Integers
from ecpe.encoders.weights import Floats

_PENALTIES = (25.0, 1.0)  # on the weights of rows whose length is about 1
_LEAST_FALL = 0.15  # a share of the loss; for less, a lower penalty does more harm than good
_BIAS_PENALTY, _MIX_PENALTY = 0.25, 2.0
_MOST_STEPS = 60


@dataclass(frozen=True)
class Correction:
    """A change to a linear head: its logits are mixed, and those of another head are added.

    Mixing lets a label take over what the head knew of another, as when a user's "anger" covers
    the head's "sadness" too.
    """

    mix: Floats  # a row for each new logit, and a column for each old one
    weight: Floats
    bias: Floats

    def of(self, weight: Floats, bias: Floats) -> tuple[Floats, Floats]:
        """Return the corrected head's weight and bias."""
        return self.mix @ weight + self.weight, self.mix @ bias + self.bias


@dataclass(frozen=True)
class Observations:
    """Rows of features, each with its class and its fold."""

    rows: Floats
    logits: Floats  # from the head as it is
    offsets: Floats  # what the model adds to those
    classes: Integers
    folds: Integers

    def only(self, chosen: np.ndarray) -> "Observations":
        """Return the rows that a boolean mask selects."""
        return Observations(*(column[chosen] for column in vars(self).values()))

    def loss(self, correction: Correction) -> tuple[float, Floats]:
        """Return the summed cross-entropy, and its gradient with respect to the logits."""
        logits = self.logits @ correction.mix.T + self.rows @ correction.weight.T + correction.bias
        logs = log_softmax(logits + self.offsets, axis=1)
        right = np.eye(logs.shape[1], dtype=bool)[self.classes]
        return -float(logs[right].sum(dtype=np.float64)), np.exp(logs) - right


def cross_validated(seen: Observations, folds: int) -> tuple[Correction, list[Correction]]:
    """Return the correction from all the rows, and for each fold the one made without it.

    The penalty is lowered for as long as the loss on the held-out folds clearly falls.
    """
    best: tuple[float, float, list[Correction]] = np.inf, _PENALTIES[0], []
    for penalty in _PENALTIES:
        without = [_fit(seen.only(seen.folds != fold), penalty) for fold in range(folds)]
        loss = sum(seen.only(seen.folds == fold).loss(own)[0] for fold, own in enumerate(without))
        if loss >= (1 - _LEAST_FALL) * best[0]:
            break
        best = loss, penalty, without
    return _fit(seen, best[1]), best[2]


def _fit(seen: Observations, penalty: float) -> Correction:
    """Minimise the penalised loss by L-BFGS, over standardised features."""
    classes, width = seen.logits.shape[1], seen.rows.shape[1]
    same = np.eye(classes, dtype=np.float32)
    if not len(seen.rows):  # as when all the documents with pairs are copies, and so share a fold
        return Correction(same, np.zeros((classes, width), np.float32), np.zeros_like(same[0]))
    centre, spread = seen.rows.mean(0), seen.rows.std(0)
    spread = (spread + 0.1 * spread.mean() + 1e-6) * width**0.5  # a constant feature stays small
    to_log_odds = same - same[0]  # only a logit's distance from the first class's means anything
    mean_log_odds = to_log_odds @ seen.logits.mean(0)
    log_odds = seen.logits @ to_log_odds.T - mean_log_odds
    sizes = [classes * classes, classes, classes * width]
    penalties = np.repeat([_MIX_PENALTY, _BIAS_PENALTY, penalty], sizes)
    steps = np.repeat([0.1, 0.2, 1.0], sizes)  # evens out the curvature

    def correction(point: np.ndarray) -> Correction:
        mix, bias, weight = np.split((steps * point).astype(np.float32), np.cumsum(sizes[:2]))
        mix, weight = mix.reshape(classes, classes), weight.reshape(classes, width) / spread
        return Correction(
            same + mix @ to_log_odds, weight, bias - weight @ centre - mix @ mean_log_odds
        )

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, errors = seen.loss(correction(point))
        by_weight = (errors.T @ seen.rows - np.outer(errors.sum(0), centre)) / spread
        slope = np.concatenate([errors.T @ log_odds, errors.sum(0), by_weight], axis=None)
        change = steps * point
        return loss + penalties @ change**2 / 2, steps * (slope + penalties * change)

    start, limit = np.zeros(len(steps)), {"maxiter": _MOST_STEPS, "ftol": 1e-5}
    return correction(minimize(objective, start, jac=True, method="L-BFGS-B", options=limit).x)
