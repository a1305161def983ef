"""Training the cascade's encoder: a LoRA adapter on its top layers, and the two heads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ecpe.networks.encoder import CascadeNetwork, means
from ecpe.networks.folder import load_base, save_weights
from ecpe.networks.tokens import Tokens
from ecpe.schema import NEUTRAL, Example
from ecpe.training.calibration import best_threshold
from ecpe.training.data import TrainingData
from ecpe.training.loop import Trainer, Watcher
from ecpe.training.recipe import Recipe

_TRAINED_REACH = 16  # farther candidates are easy negatives, and their number is quadratic


@dataclass(frozen=True)
class _Encoded:
    example: Example
    tokens: Tokens
    lower_states: list[Tensor]


class EncoderTrainer(Trainer[_Encoded]):
    network: CascadeNetwork

    def __init__(self, data: TrainingData, recipe: Recipe, folder: Path, watcher: Watcher) -> None:
        super().__init__(data, recipe, folder, watcher)
        self.network, self.adapter = _adapted_network(recipe, len(data.labels))
        # In the notes, so that a resumed run goes on reading as it began.
        self.notes["bare_clauses"] = not all(e.document.is_conversation for e in data.train)

    def prepare(self) -> list[_Encoded]:
        self.network.bare_clauses = self.notes.get("bare_clauses", False)
        track = self.watcher.track
        self._dev = [self._encode(e) for e in track(self.data.dev, "Encoding dev documents")]
        return [self._encode(e) for e in track(self.data.train, "Encoding training documents")]

    def backward(self, batch: list[_Encoded]) -> None:
        units = sum(len(encoded.example.emotions) for encoded in batch)
        for encoded in batch:
            torch.autograd.backward(self._loss(encoded) / units)

    def calibrate(self) -> tuple[float, float]:
        return best_threshold(self.data.dev, [self._scores(encoded) for encoded in self._dev])

    def save(self) -> None:
        save_weights(self.network, self.folder)
        self.adapter.save_pretrained(str(self.folder))

    def description(self) -> dict[str, Any]:
        return {"method": "cascade", "scorer": "encoder"}

    def _loss(self, encoded: _Encoded) -> Tensor:
        example, turns = encoded.example, self._turns(encoded)
        labels = torch.tensor([self.data.labels.index(str(e)) for e in example.emotions])
        loss = cross_entropy(self.network.heads.emotions(turns), labels, reduction="sum")
        pairs = [
            (i, j)
            for i, emotion in enumerate(example.emotions, 1)
            if emotion != NEUTRAL
            for j in range(max(1, i - _TRAINED_REACH), min(len(turns), i + _TRAINED_REACH) + 1)
        ]
        if not pairs:
            return loss
        logits = self.network.heads.causes(turns, encoded.tokens.speakers, torch.tensor(pairs) - 1)
        gold = torch.tensor([float(pair in example.pairs) for pair in pairs])
        return loss + 0.5 * binary_cross_entropy_with_logits(logits, gold, reduction="sum")

    @torch.no_grad()
    def _scores(self, encoded: _Encoded) -> dict[tuple[int, int], float]:
        candidates = self.recipe.scope.candidates(encoded.example.document)
        pairs = [(i, j) for i, causes in candidates.items() for j in causes]
        rows, turns, heads = torch.tensor(pairs) - 1, self._turns(encoded), self.network.heads
        emotional = 1 - heads.emotions(turns).softmax(1)[:, 0]
        caused = heads.causes(turns, encoded.tokens.speakers, rows).sigmoid()
        return dict(zip(pairs, (emotional[rows[:, 0]] * caused).tolist(), strict=True))

    def _turns(self, encoded: _Encoded) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.recipe.bf16):
            return means(self.network.states(encoded.tokens, encoded.lower_states))

    @torch.no_grad()
    def _encode(self, example: Example) -> _Encoded:
        self.network.eval()
        tokens = self.network.tokenize(example.document)
        return _Encoded(example, tokens, [self.network.lower(w.ids) for w in tokens.windows])


def _adapted_network(recipe: Recipe, labels: int) -> tuple[CascadeNetwork, LoraConfig]:
    base, tokenizer = load_base(
        recipe.base,
        dtype=torch.bfloat16 if recipe.bf16 else torch.float32,
        # On a CPU, both of these make the backward pass markedly faster.
        attn_implementation="eager",
        attention_probs_dropout_prob=0.0,
    )
    depth = base.config.num_hidden_layers
    frozen = max(0, depth - (recipe.layers or depth))
    adapter = LoraConfig(
        base_model_name_or_path=recipe.base,
        r=recipe.rank,
        lora_alpha=2 * recipe.rank,
        lora_dropout=recipe.dropout,
        target_modules=["query", "key", "value", "dense"],
        layers_to_transform=list(range(frozen, depth)),
    )
    inject_adapter_in_model(adapter, base)
    for weight in base.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    return CascadeNetwork(base, tokenizer, labels, frozen), adapter
