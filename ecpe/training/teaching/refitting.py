"""The default way to teach: refitting the last layer of each head, over the frozen encoder."""

import random
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import numpy as np
from safetensors.numpy import load_file, save

from ecpe.encoders.inference import Encoder
from ecpe.encoders.weights import read_weights
from ecpe.errors import EcpeWarning
from ecpe.files import write_bytes
from ecpe.loading.manifest import ADAPTER, ADAPTER_CONFIG, HEADS, SPAN_HEAD, Manifest
from ecpe.runs.runner import Progress
from ecpe.schema import Example, Key
from ecpe.training.calibration import best_threshold
from ecpe.training.card import write_card
from ecpe.training.data import TrainingData
from ecpe.training.gain import Gain, name_of
from ecpe.training.recipe import Recipe
from ecpe.training.teaching import inheritance
from ecpe.training.teaching.frozen import CAUSE, EMOTION, Encoded, Heads
from ecpe.training.teaching.regression import Correction, Observations, cross_validated

_FOLDS = 5
Scored = tuple[dict[Key, float], list[str]]  # as `Heads.scores` gives


def teach(data: TrainingData, recipe: Recipe, folder: Path, progress: Progress) -> Manifest:
    """Write a model folder that has the base's encoder, with heads refitted to the data."""
    path = Path(recipe.base)
    known = Manifest.read(path).model_copy(update={"scope": recipe.scope})
    inheritance.announce_new_labels(known, data, progress)
    network = Encoder(path, known).load()
    examples = progress.track(data.train, "Encoding documents")
    documents = [Encoded.of(example, network, known) for example in examples]
    base = Heads(read_weights(path / HEADS), known)
    heads, gain = refit(base, documents, data, recipe.seed)
    progress.say(gain.described("In cross-validation on {} documents", name_of(path)))
    if heads is base:
        problem = "Teaching did not help, so the model keeps its base's weights and threshold."
        warnings.warn(f"{problem} Check the labels, or add more.", EcpeWarning, 1)
    else:
        gain.warn_if_negative(name_of(path))
    record = {
        "recipe": {"base": name_of(path), "folds": _FOLDS, "seed": recipe.seed},
        "data": data.counts,
        "taught": True,
        "refitted": heads is not base,
        "gain": asdict(gain),
    }
    fields = inheritance.inherited(known, data.train) | {"training": record}
    manifest = heads.manifest.model_copy(update=fields)
    _write(heads, manifest, path, folder)
    return manifest


def refit(
    base: Heads, documents: Sequence[Encoded], data: TrainingData, seed: int
) -> tuple[Heads, Gain]:
    """Return the taught heads with their threshold, and their gain in cross-validation.

    If they gain nothing, and have no new label, the base itself is returned.
    """
    start, folds = _with_new_labels(base, documents, data), _folds(data.train, seed)
    emotions, emotions_without = cross_validated(_emotions(start, documents, folds), _FOLDS)
    causes, causes_without = cross_validated(_causes(start, documents, folds), _FOLDS)
    without = list(map(_corrected, [start] * _FOLDS, emotions_without, causes_without))
    unseen = [without[fold].scores(each) for each, fold in zip(documents, folds, strict=True)]

    def threshold(chosen_by: Callable[[int], bool]) -> float:
        own = [n for n, fold in enumerate(folds) if chosen_by(fold)]
        return best_threshold([data.train[n] for n in own], [unseen[n][0] for n in own])[0]

    # No document is scored at a threshold that it helped to choose.
    thresholds = [threshold(fold.__ne__) for fold in range(_FOLDS)]
    f1, labelled = _f1s(data.train, unseen, [thresholds[fold] for fold in folds])
    as_before = [base.manifest.threshold or 0.5] * len(documents)
    base_f1, base_labelled = _f1s(data.train, list(map(base.scores, documents)), as_before)
    pairs = sum(len(example.pairs) for example in data.train)
    gain = Gain(len(documents), pairs, f1, base_f1, labelled, base_labelled)
    if data.labels == base.manifest.labels and f1 + labelled <= base_f1 + base_labelled:
        return base, gain
    chosen = start.manifest.model_copy(update={"threshold": round(fmean(thresholds), 2)})
    return Heads(_corrected(start, emotions, causes).weights, chosen), gain


def _with_new_labels(base: Heads, documents: Sequence[Encoded], data: TrainingData) -> Heads:
    """Return heads that have rows for all the data's labels."""
    nearest = inheritance.nearest_labels(base.manifest, data, list(map(base.emotions, documents)))
    weight, bias = (np.resize(w, (len(data.labels), *w.shape[1:])) for w in base.layer(EMOTION))
    inheritance.start_new_labels(weight, bias, nearest, data)
    offsets = inheritance.offsets_with(nearest, base.manifest)
    fields = {"labels": data.labels, "conversation_offsets": offsets}
    return Heads(base.weights, base.manifest.model_copy(update=fields)).with_layer(
        EMOTION, weight, bias
    )


def _folds(examples: Sequence[Example], seed: int) -> list[int]:
    """Return each document's fold. Copies share one, and those with pairs are spread evenly."""
    texts = [tuple(example.document.letters()) for example in examples]
    with_pairs = {text for text, example in zip(texts, examples, strict=True) if example.pairs}
    distinct = sorted(set(texts))
    random.Random(seed).shuffle(distinct)
    distinct.sort(key=with_pairs.__contains__)
    fold_of = {text: n % _FOLDS for n, text in enumerate(distinct)}
    return [fold_of[text] for text in texts]


def _emotions(heads: Heads, documents: Sequence[Encoded], folds: list[int]) -> Observations:
    """Return each unit, with its label."""
    rows = np.concatenate(list(map(heads.emotion_rows, documents)))
    logits = heads.linear(EMOTION, rows)
    final = np.log(np.concatenate(list(map(heads.emotions, documents))).clip(1e-30))
    labels = [str(label) for each in documents for label in each.example.emotions]
    classes = np.array(list(map(heads.manifest.labels.index, labels)))
    by_unit = np.repeat(folds, [len(each.turns) for each in documents])
    return Observations(rows, logits, final - logits, classes, by_unit)


def _causes(heads: Heads, documents: Sequence[Encoded], folds: list[int]) -> Observations:
    """Return each candidate of each unit that has a cause, and whether it is one."""
    by_document, classes, by_pair = [], [], []
    for each, fold in zip(documents, folds, strict=True):
        pairs, targets = each.example.pairs, {i for i, _ in each.example.pairs}
        keys = [(i, j) for i, j in heads.candidates(each) if i in targets]
        by_document += [heads.cause_rows(each, keys)] if keys else []
        classes += [int(key in pairs) for key in keys]
        by_pair += [fold] * len(keys)
    rows = np.concatenate(by_document)
    logits = np.pad(heads.linear(CAUSE, rows), ((0, 0), (1, 0)))
    return Observations(rows, logits, np.zeros_like(logits), np.array(classes), np.array(by_pair))


def _corrected(heads: Heads, emotions: Correction, causes: Correction) -> Heads:
    # The cause head has one logit, which is that of the second class against the first.
    mix, weight = (np.diff(rows, axis=0) for rows in (causes.mix[:, 1:], causes.weight))
    causes = Correction(mix, weight, np.diff(causes.bias))
    heads = heads.with_layer(EMOTION, *emotions.of(*heads.layer(EMOTION)))
    return heads.with_layer(CAUSE, *causes.of(*heads.layer(CAUSE)))


def _f1s(
    examples: Sequence[Example], scored: Sequence[Scored], thresholds: Sequence[float]
) -> tuple[float, float]:
    """Return the pair F1, and that which also requires the right emotion."""
    right, rightly_labelled, found_or_gold = 0, 0, 0
    for example, (scores, labels), threshold in zip(examples, scored, thresholds, strict=True):
        found = {key for key, score in scores.items() if score > threshold}
        right += len(found & example.pairs)
        rightly_labelled += sum(
            labels[i - 1] == example.emotions[i - 1] for i, _ in found & example.pairs
        )
        found_or_gold += len(found) + len(example.pairs)
    return round(200 * right / found_or_gold, 2), round(200 * rightly_labelled / found_or_gold, 2)


def _write(heads: Heads, manifest: Manifest, base: Path, folder: Path) -> None:
    """Write the model folder. Its manifest comes last, since that marks it as finished."""
    for name in (ADAPTER, ADAPTER_CONFIG, *[SPAN_HEAD] * bool(manifest.span_training)):
        shutil.copyfile(base / name, folder / name)
    stored = load_file(base / HEADS)  # what has not changed stays in half precision
    changed = {n: w for n, w in heads.weights.items() if not np.array_equal(w, stored[n])}
    write_bytes(folder / HEADS, save(stored | changed))
    write_card(manifest, folder)
    manifest.write(folder)
