"""Running a trained encoder: it encodes a document once, then scores any of its pairs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ecpe.encoders.onnx import cache
from ecpe.encoders.onnx.runtime import Network
from ecpe.encoders.pooling import sentence_means, turn_chances
from ecpe.encoders.tokens import Integers, Tokens, relations, span_distances, span_rule
from ecpe.encoders.weights import Floats, infer
from ecpe.errors import DocumentFailed, InputError
from ecpe.loading.manifest import Manifest, Precision
from ecpe.schema import Document, Key
from ecpe.text.languages import is_in
from ecpe.text.letters import Span, whole_words


@dataclass(frozen=True)
class EncodedDocument:
    """A document that the encoder has read, ready to have its pairs scored."""

    emotions: list[dict[str, float]]  # for each unit, a distribution over the labels
    document: Document
    tokens: Tokens
    states: list[Floats]  # for each unit, its tokens' states
    turns: Floats  # for each unit, the mean of those states
    network: Network
    manifest: Manifest

    async def causes(self, keys: Sequence[Key]) -> list[float]:
        """Return P(cause | the target is emotional) for each (target, candidate)."""
        return await infer(lambda: self._causes(keys))

    async def spans(self, keys: Sequence[Key]) -> dict[Key, Span]:
        """Return the span of each cause that has words, or nothing if there is no span head."""
        return await infer(lambda: self._spans(keys))

    def _causes(self, keys: Sequence[Key]) -> list[float]:
        i, j = np.array(keys).T - 1
        rows = relations(i, j, self.tokens.speakers)
        chances = self.network.causes(turns=self.turns, targets=i, candidates=j, relations=rows)
        return [float(chance) for chance in chances[:, 0]]

    def _spans(self, keys: Sequence[Key]) -> dict[Key, Span]:
        targets_of: dict[int, list[int]] = defaultdict(list)
        for i, j in keys:
            targets_of[j].append(i)
        spans = {}
        for j, targets in targets_of.items():
            offsets, text = self.tokens.offsets[j - 1], self.document.unit(j).text
            if self.network.spans and offsets.any():
                rows = self.network.spans(
                    tokens=self.states[j - 1],
                    targets=self.turns[np.array(targets) - 1],
                    distances=span_distances([i - j for i in targets]),
                )
                rows[:, offsets[:, 1] == 0] = -np.inf  # tokens without a letter
                for i, edges in zip(targets, rows, strict=True):
                    spans[i, j] = whole_words(text, span_rule(self.manifest)(edges, offsets))
        return spans


class Encoder:
    """A trained encoder's folder, whose network is loaded on first use."""

    def __init__(
        self, folder: Path, manifest: Manifest, precision: Precision | None = None
    ) -> None:
        self._folder, self._manifest = folder, manifest
        self._precision = precision or manifest.precision
        # By process. A forked child can neither use its parent's threads nor wait for them to end.
        self._networks: dict[int, Network] = {}

    def load(self) -> Network:
        """Return this process's network, loading it if need be."""
        if os.getpid() not in self._networks:
            self._networks[os.getpid()] = cache.load(self._folder, self._manifest, self._precision)
        return self._networks[os.getpid()]

    async def read(self, document: Document) -> EncodedDocument:
        """Encode the document and classify each unit's emotion."""
        return await infer(lambda: self._read(document))

    def _read(self, document: Document) -> EncodedDocument:
        if not is_in(document, self._manifest.languages):
            raise DocumentFailed(
                "It seems to be in a language that this model cannot read. "
                "Name a language model with --model."
            )
        try:
            network = self.load()
        except InputError as error:  # only an embedded model is left to load this late
            needs = f"Document {document.id!r} needs embedded:{self._folder.name}"
            raise InputError(f"{needs}, unless you name another --model. {error}") from error
        tokens = network.tokenize(self._manifest.as_trained(document), self._manifest.prose_style)
        states = network.states(tokens)
        turns = np.stack([turn.mean(0) for turn in states])
        labels, rows = self._manifest.labels, network.emotions(turns=sentence_means(states, tokens))
        if tokens.by_sentence and network.context:
            rows = turn_chances(rows, network.context(turns=turns), tokens)
        if document.is_conversation:
            offsets = [self._manifest.conversation_offsets.get(label, 0.0) for label in labels]
            rows = with_offsets(rows, offsets, tokens.speakers)
        emotions = [dict(zip(labels, row, strict=True)) for row in rows.tolist()]
        return EncodedDocument(emotions, document, tokens, states, turns, network, self._manifest)


def with_offsets(chances: Floats, offsets: Sequence[float], speakers: Integers) -> Floats:
    """Return the probabilities after adding each label's offset to its logit.

    `chances` has a row for each turn and a column for each label.
    """
    if not any(offsets):
        return chances
    odds = chances * np.exp(shifts(chances, offsets, speakers))
    shifted: Floats = odds / odds.sum(1, keepdims=True)
    return shifted


def shifts(chances: Floats, offsets: Sequence[float], speakers: Integers) -> Floats:
    """Return the amount to add to each turn's logit for each label.

    The speaker with the highest mean probability of the offset labels gets the whole offset.
    Another speaker's is scaled by the squared ratio of their mean to that highest one, so an agent
    who calmly describes a fault gets little.
    """
    leaning = chances[:, np.asarray(offsets) != 0].sum(1)
    by_speaker = np.bincount(speakers, leaning) / np.bincount(speakers)
    shares = (by_speaker / max(by_speaker.max(), 1e-12))[speakers] ** 2
    return np.outer(shares, offsets)
