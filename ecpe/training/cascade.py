"""Training the cascade's encoder: a LoRA adapter on its top layers, and the two heads."""

import hashlib
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ecpe.manifest import Manifest
from ecpe.networks.encoder import CascadeNetwork
from ecpe.networks.folder import load_base, save_weights
from ecpe.networks.tokens import Tokens
from ecpe.schema import NEUTRAL, Example, Scope
from ecpe.scripts import scripts_of
from ecpe.training.calibration import best_threshold
from ecpe.training.checkpoint import Checkpoint
from ecpe.training.data import TrainingData
from ecpe.training.recipe import Recipe

Track = Callable[[Sequence[Any], str], Iterator[Any]]

_CHECKPOINT_STEPS = 40
_WARMUP_SHARE = 0.06
_AVERAGE_DECAY = 0.99
_TRAINED_REACH = 16  # farther candidates are easy negatives, and their number is quadratic


@dataclass(frozen=True)
class _Encoded:
    example: Example
    tokens: Tokens
    lower_states: list[Tensor]


class CascadeTrainer:
    """Leaves the best epoch in `folder`. Started again on that folder, it resumes."""

    def __init__(self, data: TrainingData, recipe: Recipe, folder: Path) -> None:
        self.data, self.recipe, self.folder = data, recipe, folder
        torch.manual_seed(recipe.seed)
        self.network, self.adapter = _adapted_network(recipe, len(data.labels))
        self.weights = {n: w for n, w in self.network.named_parameters() if w.requires_grad}
        # What is scored and saved is a moving average of the weights, which is steadier.
        self.average = {name: weight.detach().clone() for name, weight in self.weights.items()}
        self.optimizer = torch.optim.AdamW(self.weights.values(), fused=True)
        self.steps_an_epoch = math.ceil(len(data.train) / recipe.batch_size)
        self.step = 0
        self.history: list[dict[str, float]] = []

    def train(self, track: Track, report: Callable[[str], None]) -> Manifest:
        self.folder.mkdir(parents=True, exist_ok=True)
        checkpoint = Checkpoint(self.folder, self._fingerprint())
        state = self.weights | {f"average/{name}": mean for name, mean in self.average.items()}
        if checkpoint.path.exists():
            notes = checkpoint.restore(state, self.optimizer)
            self.step, self.history = notes["step"], notes["history"]
            report(f"Resuming from step {self.step}.")

        train = [self._encode(e) for e in track(self.data.train, "Encoding training documents")]
        dev = [self._encode(e) for e in track(self.data.dev, "Encoding dev documents")]
        for epoch in range(len(self.history) + 1, self.recipe.epochs + 1):
            for batch in track(self._batches_left(train, epoch), f"Epoch {epoch}"):
                self._learn(batch)
                if self.step % _CHECKPOINT_STEPS == 0:
                    checkpoint.save(state, self.optimizer, self._notes())
            with self._averaged():
                threshold, f1 = best_threshold(self.data.dev, [self._scores(d) for d in dev])
                self.history.append({"epoch": epoch, "threshold": threshold, "dev_f1": f1})
                if self._best()["epoch"] == epoch:
                    save_weights(self.network, self.folder)
            self._describe()
            checkpoint.save(state, self.optimizer, self._notes())
            report(f"Epoch {epoch}: dev F1 {f1:.2f} at threshold {threshold:.2f}.")
        manifest = self._describe()
        checkpoint.path.unlink()
        return manifest

    def _batches_left(self, train: list[_Encoded], epoch: int) -> list[list[_Encoded]]:
        shuffled = random.Random(f"{self.recipe.seed}/{epoch}").sample(train, len(train))
        size = self.recipe.batch_size
        batches = [shuffled[start : start + size] for start in range(0, len(shuffled), size)]
        return batches[self.step - (epoch - 1) * self.steps_an_epoch :]

    def _learn(self, batch: list[_Encoded]) -> None:
        # Seeded by step, so that a resumed run ends with the weights of an unbroken one.
        torch.manual_seed(self.recipe.seed * 1_000_003 + self.step)
        self.network.train()
        units = sum(len(encoded.example.emotions) for encoded in batch)
        for encoded in batch:
            torch.autograd.backward(self._loss(encoded) / units)
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        steps = self.steps_an_epoch * self.recipe.epochs
        share = min((self.step + 1) / (_WARMUP_SHARE * steps), 1 - self.step / steps)
        self.optimizer.param_groups[0]["lr"] = self.recipe.learning_rate * share
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        decay = min(_AVERAGE_DECAY, self.step / (self.step + 9))
        for name, weight in self.weights.items():
            self.average[name].lerp_(weight.detach(), 1 - decay)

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
        self.network.eval()
        candidates = Scope.LOCAL.candidates(encoded.example.document)
        pairs = [(i, j) for i, causes in candidates.items() for j in causes]
        rows, turns, heads = torch.tensor(pairs) - 1, self._turns(encoded), self.network.heads
        emotional = 1 - heads.emotions(turns).softmax(1)[:, 0]
        caused = heads.causes(turns, encoded.tokens.speakers, rows).sigmoid()
        return dict(zip(pairs, (emotional[rows[:, 0]] * caused).tolist(), strict=True))

    def _turns(self, encoded: _Encoded) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.recipe.bf16):
            return self.network.turns(encoded.tokens, encoded.lower_states)

    @torch.no_grad()
    def _encode(self, example: Example) -> _Encoded:
        self.network.eval()
        tokens = self.network.tokenize(example.document)
        return _Encoded(example, tokens, [self.network.lower(w.ids) for w in tokens.windows])

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        live = {name: weight.data for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            weight.data = self.average[name]
        yield
        for name, weight in self.weights.items():
            weight.data = live[name]

    def _best(self) -> dict[str, float]:
        return max(self.history, key=lambda row: row["dev_f1"])

    def _notes(self) -> dict[str, Any]:
        return {"step": self.step, "history": self.history}

    def _fingerprint(self) -> str:
        examples = [(e.document, sorted(e.pairs), e.emotions) for e in self.data.train]
        return hashlib.sha256(repr((self.recipe, examples)).encode()).hexdigest()

    def _describe(self) -> Manifest:
        self.adapter.save_pretrained(str(self.folder))
        manifest = Manifest(
            base_model=self.recipe.base,
            labels=self.data.labels,
            threshold=self._best()["threshold"],
            scripts=sorted(scripts_of(u for e in self.data.train for u in e.document.units)),
            reads_prose=not all(e.document.is_conversation for e in self.data.train),
            training={
                "recipe": asdict(self.recipe),
                "data": self.data.counts,
                "epochs": self.history,
                "chosen_epoch": self._best()["epoch"],
            },
        )
        manifest.write(self.folder)
        return manifest


def _adapted_network(recipe: Recipe, labels: int) -> tuple[CascadeNetwork, LoraConfig]:
    base, tokenizer = load_base(
        recipe.base,
        dtype=torch.bfloat16 if recipe.bf16 else torch.float32,
        # On a CPU, both of these make the backward pass markedly faster.
        attn_implementation="eager",
        attention_probs_dropout_prob=0.0,
    )
    depth = base.config.num_hidden_layers
    frozen = max(0, depth - recipe.layers)
    adapter = LoraConfig(
        base_model_name_or_path=recipe.base,
        r=recipe.rank,
        lora_alpha=2 * recipe.rank,
        target_modules=["query", "key", "value", "dense"],
        layers_to_transform=list(range(frozen, depth)),
    )
    inject_adapter_in_model(adapter, base)
    for weight in base.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    return CascadeNetwork(base, tokenizer, labels, frozen), adapter
