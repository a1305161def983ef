"""Training the cascade's encoder: a LoRA adapter on its top layers, and the two heads."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ecpe.encoders.network import CascadeNetwork, means
from ecpe.encoders.saving import adapt, load_base, save_weights
from ecpe.encoders.tokens import DocumentTokenizer, Tokens
from ecpe.loading.hub import revision_of
from ecpe.loading.manifest import WINDOW, ProseStyle
from ecpe.runs.runner import Progress
from ecpe.schema import NEUTRAL, Document, Example, Key, Scope
from ecpe.training.calibration import best_threshold
from ecpe.training.data import TrainingData
from ecpe.training.kernels import fuse_adapters
from ecpe.training.loop import Trainer
from ecpe.training.recipe import Recipe

_TRAINED_REACH = 16  # farther candidates are easy negatives, and their number is quadratic
_TOKENS_PER_PASS = 1024  # enough for efficient products, and few enough to stay in the CPU's caches


@dataclass(frozen=True)
class EncodedExample:
    """An example with its tokens, and their states after the frozen layers."""

    example: Example
    tokens: Tokens
    lower_states: Tensor


class EncoderTrainer(Trainer[EncodedExample]):
    """Trains a LoRA adapter and the emotion and cause heads over a pretrained encoder."""

    network: CascadeNetwork
    by_sentence = False

    def __init__(
        self, data: TrainingData, recipe: Recipe, folder: Path, progress: Progress
    ) -> None:
        super().__init__(data, recipe, folder, progress)
        self.dtype = torch.bfloat16 if recipe.bf16 else torch.float32
        self.network, self._tokenizer, self.adapter = self.build()
        fuse_adapters(self.network)
        # Saved with the checkpoint, so that a resumed run tokenizes prose as it did before.
        self.notes["prose_style"] = _prose_style(data.train)

    def build(self) -> tuple[CascadeNetwork, DocumentTokenizer, LoraConfig]:
        """Return the network to train, its tokenizer and its adapter's configuration."""
        recipe = self.recipe
        base, tokenizer = load_base(
            recipe.base, None, recipe.window or WINDOW, self.dtype, self.by_sentence
        )
        depth = base.config.num_hidden_layers
        adapter = LoraConfig(
            base_model_name_or_path=recipe.base,
            r=recipe.rank,
            lora_alpha=2 * recipe.rank,
            lora_dropout=recipe.dropout,
            target_modules=["query", "key", "value", "dense"],
            layers_to_transform=list(range(depth))[-(recipe.layers or depth) :],
        )
        return adapt(base, adapter, len(self.data.labels), self.by_sentence), tokenizer, adapter

    def prepare(self) -> list[EncodedExample]:
        # A checkpoint of an earlier release names the style as its manifests do.
        earlier = "bare" if self.notes.get("bare_clauses") else "lettered"
        self.notes.setdefault("prose_style", earlier)
        self._dev = self._encode(self.data.dev, "Encoding dev documents")
        return self._encode(self.data.train, "Encoding training documents")

    def backward(self, batch: list[EncodedExample]) -> None:
        units = sum(len(encoded.example.emotions) for encoded in batch)
        for part in _passes([encoded.tokens for encoded in batch]):
            losses = map(self._loss, batch[part], self.states(batch[part]))
            torch.autograd.backward(torch.stack(list(losses)).sum() / units)

    def calibrate(self) -> tuple[float, float]:
        return best_threshold(self.data.dev, self.dev_scores())

    @torch.no_grad()
    def dev_scores(self) -> list[dict[Key, float]]:
        """Return the score of each pair in scope, for each dev document."""
        parts = _passes([encoded.tokens for encoded in self._dev])
        states = chain.from_iterable(self.states(self._dev[part]) for part in parts)
        return list(map(self._scores, self._dev, states))

    def save(self) -> None:
        save_weights(self.network, self.folder)
        self.adapter.save_pretrained(str(self.folder))

    def description(self) -> dict[str, Any]:
        return {"method": "cascade", "scorer": "encoder"}

    def how_to_run(self) -> dict[str, Any]:
        return {
            "base_revision": revision_of(self.recipe.base) or None,
            "prose_style": self.notes["prose_style"],
            "window": self.recipe.window or WINDOW,
            "by_sentence": self.by_sentence,
            "precision": "int8",
        }

    def scope_of(self, document: Document) -> Scope:
        """Return the scope within which a dev document's pairs are scored."""
        return self.recipe.scope

    def emotions(self, encoded: EncodedExample, states: list[Tensor]) -> Tensor:
        """Return each turn's logits over the labels."""
        return self.network.heads.emotions(states, encoded.tokens)

    def targets(self, example: Example) -> Tensor:
        """Return what each turn's emotion should be: a label's index, or a distribution."""
        return torch.tensor([self.data.labels.index(str(e)) for e in example.emotions])

    def _loss(self, encoded: EncodedExample, states: list[Tensor]) -> Tensor:
        example, turns = encoded.example, means(states)
        loss = cross_entropy(self.emotions(encoded, states), self.targets(example), reduction="sum")
        pairs = [
            (i, j)
            for i, emotion in enumerate(example.emotions, 1)
            if emotion != NEUTRAL
            for j in range(max(1, i - _TRAINED_REACH), min(len(turns), i + _TRAINED_REACH) + 1)
        ]
        if not pairs:
            return loss
        logits = self.network.heads.causes(turns, encoded.tokens.speakers, pairs)
        gold = torch.tensor([float(pair in example.pairs) for pair in pairs])
        return loss + 0.5 * binary_cross_entropy_with_logits(logits, gold, reduction="sum")

    def _scores(self, encoded: EncodedExample, states: list[Tensor]) -> dict[Key, float]:
        document, turns = encoded.example.document, means(states)
        candidates = self.scope_of(document).candidates(document)
        pairs = [(i, j) for i, causes in candidates.items() for j in causes]
        emotional = 1 - self.emotions(encoded, states).softmax(1)[:, 0]
        caused = self.network.heads.causes(turns, encoded.tokens.speakers, pairs).sigmoid()
        scores = emotional[[i - 1 for i, _ in pairs]] * caused
        return dict(zip(pairs, scores.tolist(), strict=True))

    def states(self, batch: list[EncodedExample]) -> list[list[Tensor]]:
        """Return each turn's token states, for each example."""
        tokens, lower = [e.tokens for e in batch], [e.lower_states for e in batch]
        with torch.autocast("cpu", torch.bfloat16, enabled=self.recipe.bf16):
            return self.network.states(tokens, lower)

    @torch.no_grad()
    def _encode(self, examples: list[Example], title: str) -> list[EncodedExample]:
        self.network.eval()
        tokens = [self._tokenizer(e.document, self.notes["prose_style"]) for e in examples]
        parts = self.progress.track(_passes(tokens), title)
        lower = [states for part in parts for states in self.network.lower(tokens[part])]
        return list(map(EncodedExample, examples, tokens, lower))


def _passes(documents: Sequence[Tokens]) -> list[slice]:
    """Group consecutive documents into slices that go through the encoder together."""
    passes, start, size = [], 0, 0
    for end, tokens in enumerate(documents, 1):
        size += sum(tokens.lengths)
        if size >= _TOKENS_PER_PASS or end == len(documents):
            passes.append(slice(start, end))
            start, size = end, 0
    return passes


def _prose_style(examples: list[Example]) -> ProseStyle:
    """Return the prose style that matches the training data.

    The papers' corpora lost their punctuation, so a model trained on them must never be shown any.
    """
    prose = (e.document for e in examples if not e.document.is_conversation)
    ends = [unit.text.rstrip()[-1:] or " " for document in prose for unit in document.units]
    if not ends:
        return "lettered"
    punctuated = sum(unicodedata.category(end).startswith("P") for end in ends)
    return "typed" if 2 * punctuated > len(ends) else "bare"
