"""The results that a picture shows better than a table."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import nan

from ecpe.eval.diagnostics import DISTANCES, by_distance
from ecpe.eval.metrics import PairCounts
from ecpe.eval.saved import SavedRun
from ecpe.report.plots import Plot, Point


def plots(runs: Sequence[SavedRun]) -> Iterator[Plot]:
    counts = {run.name: PairCounts.of(run.attempts) for run in runs}
    yield Plot(
        "precision-recall",
        "Recall (%)",
        "Precision (%)",
        marks={name: [(c.recall, c.precision)] for name, c in counts.items()},
        lines={run.name: list(precision_recall(run)) for run in runs},
    )
    recalls = {run.name: list(_recall_by_distance(run)) for run in runs}
    yield Plot(
        "recall-by-distance",
        "Units from the cause to its emotion",
        "Recall (%)",
        marks=recalls,
        lines=recalls,
        ticks=DISTANCES,
    )
    if len(runs) > 1:
        tokens = {run.name: run.about.usage.total.tokens / len(run.attempts) for run in runs}
        points = {name: [(tokens[name], c.f1)] for name, c in counts.items()}
        yield Plot("f1-cost", "Tokens a document", "Pair F1 (%)", marks=points, lines={})


def precision_recall(run: SavedRun) -> Iterator[Point]:
    """Recall and precision as the threshold falls past each score."""
    if not run.is_scored or run.method == "jud-retriever":
        return
    counts = PairCounts(gold=sum(len(attempt.gold) for attempt in run.attempts))
    scored = [
        (pair.score or 0.0, pair.key in attempt.gold)
        for attempt in run.attempts
        for pair in attempt.result.candidates
    ]
    for score, tied in groupby(sorted(scored, reverse=True), key=lambda item: item[0]):
        if score <= run.lowest_threshold:
            break
        for _, is_gold in tied:
            counts.predicted += 1
            counts.correct += is_gold
        yield counts.recall, counts.precision


def _recall_by_distance(run: SavedRun) -> Iterator[Point]:
    recalls = {row["distance"]: row["recall"] for row in by_distance(run)}
    for distance, name in DISTANCES.items():
        recall = recalls.get(name)
        yield distance, recall if isinstance(recall, float) else nan  # a gap in the line
