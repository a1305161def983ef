"""What must be the same on every machine for their results to be those of one run."""

from typing import Any

import ecpe
from ecpe.runs.session import Session
from ecpe.runs.settings import local_path
from ecpe.runs.trained import digest_of


class SharedSession(Session):
    def _identity(self) -> dict[str, Any]:
        """By the words for each in a message. Opening a model changes its name, so ask first."""
        demos = self.settings.demos
        identity: dict[str, Any] = {
            "version of ecpe": ecpe.__version__,
            "prompts": self.templates.hash,
            "demonstrations": digest_of(demos) if demos else None,
        }
        for role, folder in self._folders.items():
            weights = folder.path / folder.manifest.weights
            loaded = role not in self._gateways or local_path(getattr(self.settings, role))
            digest = digest_of(weights) if loaded else None
            identity[f"{role} folder"] = [folder.manifest.model_dump_json(), digest]
        for role, gateway in self._gateways.items():
            if path := local_path(getattr(self.settings, role)):
                # Where the folder is missing, its name might be taken for a hub id.
                identity.setdefault(f"{role} folder", path.exists())
            elif role not in self._folders:
                # The address may come from the environment, and text goes only where it was sent.
                identity[f"{role}'s address"] = gateway.backend.name
        return identity
