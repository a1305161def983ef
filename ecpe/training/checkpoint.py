"""A training run's state as one safetensors file, so that resuming unpickles nothing."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from ecpe.encoders.saving import save_tensors
from ecpe.errors import InputError
from ecpe.loading.manifest import CHECKPOINT

FORMAT_VERSION = "1"


class Checkpoint:
    """The checkpoint file in a model folder. `fingerprint` identifies the data and settings."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.path = folder / CHECKPOINT
        self._identity = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint}
        self._remedy = f"Delete the folder {folder} to start afresh, or choose another -o folder."

    def holds_progress(self) -> bool:
        """Return whether there is a checkpoint to resume from.

        Another run's checkpoint at step 0 does not count: a run that failed before its first step
        must not block a corrected command.
        """
        if not self.path.exists():
            return False
        return self.matches() or json.loads(self._metadata().get("notes", "{}")).get("step") != 0

    def matches(self) -> bool:
        """Return whether the checkpoint exists, and was made with the same data and settings."""
        return self.path.exists() and self._identity.items() <= self._metadata().items()

    def save(
        self, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer, notes: dict[str, Any]
    ) -> None:
        """Write the weights, the optimizer's state and the trainer's notes."""
        tensors = {name: weight.detach() for name, weight in weights.items()}
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
        save_tensors(tensors, self.path, {**self._identity, "notes": json.dumps(notes)})

    def restore(
        self, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer
    ) -> dict[str, Any]:
        """Load the saved state in place, and return the notes saved with it."""
        if not self.matches():
            problem = "was made with other data or settings, or from another version of its base"
            raise InputError(f"{self.path} {problem}. {self._remedy}")
        state = optimizer.state_dict()
        for name, tensor in load_file(self.path).items():
            if name.startswith("optimizer/"):
                _, index, moment = name.split("/")
                state["state"].setdefault(int(index), {})[moment] = tensor.clone()
            else:
                weights[name].data.copy_(tensor)
        optimizer.load_state_dict(state)
        notes: dict[str, Any] = json.loads(self._metadata()["notes"])
        return notes

    def _metadata(self) -> dict[str, str]:
        try:
            with safe_open(self.path, "pt") as file:
                return file.metadata() or {}
        except SafetensorError as error:
            raise InputError(f"{self.path} is damaged. {self._remedy}") from error
