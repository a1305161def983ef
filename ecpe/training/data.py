"""The documents that a model trains on, and those that choose its epoch and threshold."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from ecpe.errors import InputError
from ecpe.eval import corpora
from ecpe.eval.catalogue import CORPORA, Split
from ecpe.eval.overlap import without_overlap
from ecpe.schema import NEUTRAL, Document, Example

if TYPE_CHECKING:
    from ecpe.readers.vectors import VectorFiles

_DEV_SHARE = 0.1
_SHORTEST_CALM_RUN = 4


@dataclass(frozen=True)
class TrainingData:
    train: list[Example]
    dev: list[Example]
    labels: list[str]  # neutral first
    counts: dict[str, dict[str, int]]
    vectors: "VectorFiles | None" = None
    vectors_hash: str = ""

    def with_vectors(self, folder: Path) -> "TrainingData":
        """Checks every document now, so that no fault waits for the end of an epoch."""
        from ecpe.readers.vectors import VectorFiles

        vectors, digest = VectorFiles(folder), hashlib.sha256()
        by_id: dict[str, Document] = {}
        for document in (example.document for example in self.train + self.dev):
            if by_id.setdefault(document.id, document) != document:
                raise InputError(
                    f"Two documents have the id {document.id!r}, by which vectors are found. "
                    "Give each its own."
                )
            digest.update(vectors.of(document).tobytes())
        return replace(self, vectors=vectors, vectors_hash=digest.hexdigest())


def gather(
    sources: Sequence[str],
    data_dir: Path | None,
    fold: int = 1,
    limit: int | None = None,
    calm_runs: int | None = None,
    needs_labels: bool = True,
) -> TrainingData:
    """Pool the sources' training splits, less what stands in any of their dev or test splits.

    `limit` and `calm_runs` are the most documents, and runs of neutral units, to take from each.
    """
    splits = {source: _train_and_dev(source, data_dir, fold, needs_labels) for source in sources}
    dev = [example for _, examples in splits.values() for example in examples]
    held_out = dev + [e for source in sources for e in corpora.held_out(source, data_dir, fold)]
    train, counts = [], {}
    for source, (offered, own_dev) in splits.items():
        fresh = without_overlap(offered, held_out)
        kept = corpora.sample(fresh, limit)
        calm = corpora.sample([run for example in kept for run in _calm_runs(example)], calm_runs)
        train += kept + calm
        counts[Path(source).name] = {
            "documents": len(kept),
            "dropped_as_held_out": len(offered) - len(fresh),
            "calm_runs": len(calm),
            "dev_documents": len(own_dev),
            **({"fold": fold} if source in CORPORA and CORPORA[source].folded else {}),
        }
    for part, examples in (("training", train), ("dev", dev)):
        if not any(example.pairs for example in examples):
            raise InputError(
                f"The {part} part of {', '.join(sources)} has no pairs. Label more documents, "
                "or add a corpus: a tenth of a file is held out as dev."
            )
    labels = {label for example in train + dev for label in example.emotions if label}
    if {"joy", "happiness"} <= labels:  # ECF's and RECCON's names for one emotion
        labels.remove("happiness")
        train, dev = ([_happiness_as_joy(e) for e in examples] for examples in (train, dev))
    return TrainingData(train, dev, [NEUTRAL, *sorted(labels - {NEUTRAL})], counts)


def _train_and_dev(
    source: str, data_dir: Path | None, fold: int, needs_labels: bool
) -> tuple[list[Example], list[Example]]:
    train = corpora.load(source, Split.TRAIN, data_dir, fold)
    for example in train:
        if needs_labels and None in example.emotions:
            raise InputError(
                f"{source}: in document {example.document.id!r}, unit "
                f'{example.emotions.index(None) + 1} has a cause but no "emotion". Add its label.'
            )
    if source in CORPORA and Split.DEV in CORPORA[source].files:
        return train, corpora.load(source, Split.DEV, data_dir, fold)
    random.Random(0).shuffle(train)
    size = round(_DEV_SHARE * len(train))
    return train[size:], without_overlap(train[:size], corpora.held_out(source, data_dir, fold))


def _calm_runs(example: Example) -> Iterator[Example]:
    """Stretches of neutral units as documents of their own: corpora have few calm documents."""
    labelled = zip(example.document.units, example.emotions, strict=True)
    for emotion, run in groupby(labelled, key=lambda item: item[1]):
        units = tuple(unit for unit, _ in run)
        if emotion == NEUTRAL and _SHORTEST_CALM_RUN <= len(units) < len(example.emotions):
            document = Document(id=f"{example.document.id}@{units[0].n}", units=units)
            yield Example(document, frozenset(), (NEUTRAL,) * len(units))


def _happiness_as_joy(example: Example) -> Example:
    emotions = tuple("joy" if label == "happiness" else label for label in example.emotions)
    return replace(example, emotions=emotions)
