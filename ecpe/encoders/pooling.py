"""From the emotions of a conversation's sentences to those of its turns."""

import numpy as np

from ecpe.encoders.tokens import Integers, Tokens
from ecpe.encoders.weights import Floats

# A turn's odds for an emotion are a norm of its sentences' odds. Two complaints then count for
# more than one, while many calm sentences do not add up to a complaint.
NORM_ORDER = 2
MAX_SHIFT = 1.5  # the most that context adds to a logit, or takes from it


def sentence_means(states: list[Floats], tokens: Tokens) -> Floats:
    """Return the mean of each sentence's token states, given those of each unit."""
    by_unit = zip(states, tokens.sentence_lengths, strict=True)
    parts = (np.split(unit, np.cumsum(sizes)[:-1]) for unit, sizes in by_unit)
    return np.stack([sentence.mean(0) for unit in parts for sentence in unit])


def shares(chances: Floats, tokens: Tokens) -> Floats:
    """Return how much each sentence counts towards its turn's emotion. A turn's shares sum to 1."""
    powers = _odds(chances)[:, 1:].sum(1) ** NORM_ORDER
    totals = np.repeat(by_turn(powers, tokens), list(map(len, tokens.sentence_lengths)))
    weights: Floats = (powers / totals).astype(np.float32)
    return weights


def by_turn(rows: np.ndarray, tokens: Tokens) -> np.ndarray:
    """Return the sum of each turn's rows, given a row for each sentence."""
    return np.add.reduceat(rows, np.cumsum([0, *map(len, tokens.sentence_lengths[:-1])]))


def turn_chances(chances: Floats, leanings: Floats, tokens: Tokens) -> Floats:
    """Return each turn's distribution over the labels, given that of each sentence.

    `leanings` has two numbers for each turn: what it says of its speaker's feelings in general,
    and of the feelings in the turn after it. No turn depends on a later one.
    """
    odds = by_turn(_odds(chances) ** NORM_ORDER, tokens) ** (1 / NORM_ORDER)
    context = _means_so_far(leanings[:, 0], tokens.speakers) + np.pad(leanings[:-1, 1], (1, 0))
    odds[:, 0] = np.exp(-MAX_SHIFT * np.tanh(context / MAX_SHIFT))
    pooled: Floats = (odds / odds.sum(1, keepdims=True)).astype(np.float32)
    return pooled


def _odds(chances: Floats) -> np.ndarray:
    """Return each label's odds against the neutral one."""
    exact = chances.astype(np.float64).clip(1e-30)
    odds: np.ndarray = exact / exact[:, :1]
    return odds


def _means_so_far(values: Floats, speakers: Integers) -> Floats:
    """Return, for each turn, the mean value of its speaker's turns up to and including it."""
    means = np.empty_like(values)
    for speaker in np.unique(speakers):
        own = speakers == speaker
        means[own] = values[own].cumsum() / np.arange(1, own.sum() + 1)
    return means
