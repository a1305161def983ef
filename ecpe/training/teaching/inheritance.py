"""What a taught model takes over from its base, and how it starts on labels that the base lacks."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ecpe.encoders.weights import Floats
from ecpe.errors import EcpeWarning
from ecpe.loading.manifest import FORMAT_VERSION, Manifest
from ecpe.runs.runner import Progress
from ecpe.schema import Example
from ecpe.text.languages import is_in
from ecpe.text.writing_systems import scripts_seen
from ecpe.training.data import TrainingData

_FEWEST_EXAMPLES = 5
_INHERITED = {
    "base_model",
    "base_revision",
    "spans_by_overlap",
    "span_training",
    "prose_scope",
    "prose_style",
    "window",
    "by_sentence",
    "precision",
}


def inherited(base: Manifest, examples: Sequence[Example]) -> dict[str, Any]:
    """Return the manifest's fields that follow from the base and from the text that was taught."""
    documents = [example.document for example in examples]
    foreign = sum(not is_in(document, base.languages) for document in documents)
    return base.model_dump(include=_INHERITED) | {
        "format_version": FORMAT_VERSION,
        "scripts": sorted({*base.scripts, *scripts_seen(documents)}),
        # Some languages cannot be identified, so a model that was taught another refuses none.
        "languages": [] if foreign >= _FEWEST_EXAMPLES else base.languages,
        "reads_prose": base.reads_prose or not all(d.is_conversation for d in documents),
    }


def announce_new_labels(base: Manifest, data: TrainingData, progress: Progress) -> None:
    """Name the labels that the base lacks, and warn of those with too few examples."""
    new, counts = data.labels[len(base.labels) :], _label_counts(data)
    if new:
        progress.say(f"New labels: {', '.join(new)}.")
    if rare := [label for label in new if counts[label] < _FEWEST_EXAMPLES]:
        warnings.warn(
            f"Some new labels have under {_FEWEST_EXAMPLES} examples to learn from "
            f"({', '.join(rare)}). Label more, or use fewer labels.",
            EcpeWarning,
            1,
        )


def nearest_labels(base: Manifest, data: TrainingData, chances: Sequence[Floats]) -> dict[str, str]:
    """Return, for each new label, the emotion that the base finds likeliest in its units.

    `chances` has, for each training example, each unit's distribution over the base's labels.
    """
    gold = np.array([label for example in data.train for label in example.emotions])
    felt = np.concatenate(chances)[:, 1 : len(base.labels)]
    felt = felt / felt.sum(1, keepdims=True).clip(1e-30)
    return {
        new: base.labels[1 + int(felt[gold == new].sum(0).argmax())]
        for new in data.labels[len(base.labels) :]
    }


def start_new_labels(
    weight: Floats, bias: Floats, nearest: dict[str, str], data: TrainingData
) -> None:
    """Make each new label's row of the emotion head a copy of its nearest label's, in place.

    The labels share the old one's probability in proportion to their counts in the training
    data. From random weights, a few dozen documents would not be enough to learn a label.
    """
    row, seen, by_nearest = data.labels.index, _label_counts(data), defaultdict(list)
    for new, old in nearest.items():
        by_nearest[old].append(new)
    for old, new_labels in by_nearest.items():
        counts = {label: seen[label] + 0.5 for label in (old, *new_labels)}
        rows, shares = list(map(row, counts)), np.array([*counts.values()]) / sum(counts.values())
        weight[rows], bias[rows] = weight[row(old)], bias[row(old)] + np.log(shares)


def offsets_with(nearest: dict[str, str], base: Manifest) -> dict[str, float]:
    """Return the base's offsets, with each new label given that of its nearest label."""
    offsets = base.conversation_offsets
    return offsets | {new: offsets[old] for new, old in nearest.items() if old in offsets}


def _label_counts(data: TrainingData) -> Counter[str | None]:
    return Counter(label for example in data.train for label in example.emotions)
