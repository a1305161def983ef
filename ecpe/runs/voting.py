"""Several samples of one document, made into one answer."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mode

from ecpe.graphs.context import Output
from ecpe.schema import Pair


def vote(samples: Sequence[Output], threshold: float) -> Output:
    """A pair's score is its share of the votes, and its label and span the commonest among them."""
    votes: dict[tuple[int, int], list[Pair]] = defaultdict(list)
    labels: dict[int, list[str]] = defaultdict(list)
    for sample in samples:
        for pair in sample["pairs"]:
            votes[pair.key].append(pair)
        for n, label in sample["emotions"].items():
            labels[n].append(label)
    candidates = [
        Pair(
            emotion_unit=i,
            cause_unit=j,
            emotion=mode(pair.emotion for pair in cast),
            score=len(cast) / len(samples),
            span=mode([pair.span for pair in cast if pair.span] or [None]),
        )
        for (i, j), cast in votes.items()
    ]
    pairs = [pair for pair in candidates if (pair.score or 0) > threshold]
    emotions = {n: mode(cast) for n, cast in labels.items() if 2 * len(cast) > len(samples)}
    emotions |= {pair.emotion_unit: pair.emotion for pair in pairs if pair.emotion}
    return {"pairs": pairs, "candidates": candidates, "emotions": emotions}
