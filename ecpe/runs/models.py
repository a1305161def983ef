"""From `--model` to something that runs."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_core.language_models import BaseChatModel

from ecpe.backends.langchain import LangChainBackend
from ecpe.backends.protocol import Backend
from ecpe.errors import EcpeWarning, InputError, needs_extra
from ecpe.manifest import EMBEDDED, Manifest
from ecpe.runs.settings import Settings

if TYPE_CHECKING:
    from ecpe.networks.reader import Encoder


def backend_for(model: object, settings: Settings) -> Backend:
    if isinstance(model, BaseChatModel):
        if settings.effective_temperature:
            warnings.warn("A LangChain object keeps its own temperature.", EcpeWarning, 1)
        return LangChainBackend.wrapping(model)
    if isinstance(model, Backend):
        return model
    if not isinstance(model, str):
        raise InputError(
            f"A {type(model).__name__} is not a model. Give a LangChain chat model, or an object "
            "with a `name` and an async `generate` (see docs/backends.md)."
        )
    kind, _, name = model.partition(":")
    if kind == "openai" and name:
        from ecpe.backends.openai import OpenAIBackend

        return OpenAIBackend(
            name, settings.base_url, settings.provider, settings.api_key_env, settings.timeout
        )
    if kind == "langchain":
        return LangChainBackend.named(name, settings.base_url, settings.timeout)
    raise InputError(
        f"Unknown model {model!r}. Write openai:NAME for any OpenAI-compatible server (vLLM too), "
        "langchain:PROVIDER:NAME, or hf:FOLDER for a folder made by `ecpe train`."
    )


def model_folder(model: str | None) -> Path:
    return Path(model.removeprefix("hf:")).expanduser() if model else EMBEDDED


def encoder_in(folder: Path, manifest: Manifest) -> "Encoder":
    """Loaded once for many calls of `extract`, and again if the folder is trained anew."""
    changed = max(path.stat().st_mtime_ns for path in folder.iterdir())
    return _encoder(folder.resolve(), manifest.model_dump_json(), changed)


@lru_cache(maxsize=1)
def _encoder(folder: Path, manifest: str, changed: int) -> "Encoder":
    with needs_extra(
        "local", "The embedded model" if folder == EMBEDDED.resolve() else str(folder)
    ):
        from ecpe.networks.reader import Encoder
    return Encoder(folder, Manifest.model_validate_json(manifest))
