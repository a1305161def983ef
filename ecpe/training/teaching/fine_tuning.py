"""The other way to teach: fine-tuning a trained encoder's adapter and heads, in PyTorch."""

import shutil
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from torch import Tensor

from ecpe.encoders.inference import shifts
from ecpe.encoders.network import CascadeNetwork
from ecpe.encoders.saving import adapt, load_base, load_weights
from ecpe.encoders.tokens import DocumentTokenizer
from ecpe.loading.manifest import ADAPTER, HEADS, SPAN_HEAD
from ecpe.runs.models.folders import ModelFolder, digest_of
from ecpe.runs.runner import Progress
from ecpe.schema import Document, Scope
from ecpe.training.calibration import f1_at
from ecpe.training.data import TrainingData
from ecpe.training.encoder import EncodedExample, EncoderTrainer
from ecpe.training.gain import name_of
from ecpe.training.recipe import Recipe
from ecpe.training.teaching import inheritance


class TeachingTrainer(EncoderTrainer):
    """Continues the training of a trained encoder, starting from exactly its weights.

    So few held-out documents would choose an epoch and a threshold by chance. The last epoch and
    the base's threshold are therefore kept, which leaves those documents a fair test.
    """

    def __init__(
        self, data: TrainingData, recipe: Recipe, folder: Path, progress: Progress
    ) -> None:
        self._base = ModelFolder.open(Path(recipe.base))
        super().__init__(data, recipe, folder, progress)
        self.notes["prose_style"] = self._base.manifest.prose_style
        self.notes["offsets"] = dict(self._base.manifest.conversation_offsets)
        inheritance.announce_new_labels(self._base.manifest, data, progress)

    def build(self) -> tuple[CascadeNetwork, DocumentTokenizer, LoraConfig]:
        known = self._base.manifest
        base, tokenizer = load_base(
            known.base_model, known.base_revision, known.window, self.dtype, known.by_sentence
        )
        adapter: Any = LoraConfig.from_pretrained(str(self._base.path))
        adapter.lora_dropout, adapter.inference_mode = self.recipe.dropout, False
        network = adapt(base, adapter, len(self.data.labels), known.by_sentence)
        load_weights(network, self._base.path, known)
        return network, tokenizer, adapter

    def prepare(self) -> list[EncodedExample]:
        if self._base.manifest.span_training:
            shutil.copyfile(self._base.path / SPAN_HEAD, self.folder / SPAN_HEAD)
        train = super().prepare()
        if "nearest_labels" not in self.notes:  # or else it is resuming
            self._start_new_labels(train)
        return train

    def calibrate(self) -> tuple[float, float]:
        threshold = self._base.manifest.threshold or 0.5
        return threshold, f1_at(threshold, self.data.dev, self.dev_scores())

    def best(self) -> Any:
        return self.notes["history"][-1]

    def description(self) -> dict[str, Any]:
        weights = [digest_of(self._base.path / name) for name in (ADAPTER, HEADS)]
        return super().description() | {"base_weights": weights}

    def how_to_run(self) -> dict[str, Any]:
        known, examples = self._base.manifest, self.data.train
        speakers = known.reads_speakers or any(e.document.is_conversation for e in examples)
        fields = {"conversation_offsets": self.notes["offsets"], "reads_speakers": speakers}
        return inheritance.inherited(known, examples) | fields

    def record(self) -> dict[str, Any]:
        record = super().record()
        record["recipe"]["base"] = name_of(self._base.path)  # not a path on this machine
        return record | {"taught": True}

    def scope_of(self, document: Document) -> Scope:
        for_prose = None if document.is_conversation else self._base.manifest.prose_scope
        return for_prose or self.recipe.scope

    def emotions(self, encoded: EncodedExample, states: list[Tensor]) -> Tensor:
        """Return the logits with the base's offsets, which the taught model will also run with."""
        logits = super().emotions(encoded, states)
        if not encoded.example.document.is_conversation:
            return logits
        offsets = [self.notes["offsets"].get(label, 0.0) for label in self.data.labels]
        chances = logits.detach().softmax(1).numpy()
        return logits + torch.from_numpy(shifts(chances, offsets, encoded.tokens.speakers))

    @torch.no_grad()
    def _start_new_labels(self, train: list[EncodedExample]) -> None:
        known, nearest = self._base.manifest, {}
        if self.data.labels != known.labels:
            logits = (self.emotions(encoded, self.states([encoded])[0]) for encoded in train)
            chances = [own.softmax(1).numpy() for own in logits]
            nearest = inheritance.nearest_labels(known, self.data, chances)
        weight, bias = (own.detach().numpy() for own in self.network.heads.emotion.parameters())
        inheritance.start_new_labels(weight, bias, nearest, self.data)
        self.notes |= {
            "nearest_labels": nearest,
            "offsets": inheritance.offsets_with(nearest, known),
        }
