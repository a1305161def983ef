"""The network's weights on disk: a PEFT adapter and the heads, over a base from the hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import logging as transformers_logging

from ecpe.errors import InputError
from ecpe.manifest import Manifest
from ecpe.networks.encoder import CascadeNetwork

ADAPTER = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
HEADS = "heads.safetensors"
_PEFT_PREFIX = "base_model.model."
_BERT_LIKE = ("bert", "roberta", "xlm-roberta", "camembert")


def load_base(name: str, **options: Any) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The base encoder. The hub is asked only if it is not on this machine yet."""
    try:
        try:
            with _quiet(progress_bars=False):
                base, tokenizer = _from_pretrained(name, True, options)
        except OSError:
            with _quiet(progress_bars=True):
                base, tokenizer = _from_pretrained(name, False, options)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the base model {name}: {str(error).splitlines()[0]} "
            "Check its name and your connection to huggingface.co; it is downloaded only once."
        ) from error
    if base.config.model_type not in _BERT_LIKE:
        raise InputError(f"{name} is a {base.config.model_type} model. Use a BERT or a RoBERTa.")
    return base, tokenizer


def save_weights(network: CascadeNetwork, folder: Path) -> None:
    """Write the trained weights in half precision, under the names that PEFT gives them."""
    adapter = {
        _PEFT_PREFIX + name.replace(".default.", "."): weight.detach().half()
        for name, weight in network.base.named_parameters()
        if "lora_" in name
    }
    save_file(adapter, folder / ADAPTER)
    save_file({k: v.half() for k, v in network.heads.state_dict().items()}, folder / HEADS)


def load_network(folder: Path, manifest: Manifest) -> CascadeNetwork:
    """The network for inference, with the adapter merged in so that it costs no time."""
    for name in (ADAPTER, ADAPTER_CONFIG, HEADS):
        if not (folder / name).is_file():
            raise InputError(f"{folder} lacks {name}. Copy the whole model folder.")
    base, tokenizer = load_base(manifest.base_model, dtype=torch.float32)
    network = CascadeNetwork(base, tokenizer, len(manifest.labels), frozen=0)
    try:
        config = json.loads((folder / ADAPTER_CONFIG).read_bytes())
        _merge(base, load_file(folder / ADAPTER), scale=config["lora_alpha"] / config["r"])
        network.heads.load_state_dict(load_file(folder / HEADS))
    except (AttributeError, KeyError, RuntimeError, SafetensorError, ValueError) as error:
        raise InputError(
            f"The weights in {folder} are damaged or do not fit {manifest.base_model} "
            f"({str(error).splitlines()[0]}). Restore the folder or train again."
        ) from error
    return network.eval()


@torch.no_grad()
def _merge(base: PreTrainedModel, adapter: dict[str, torch.Tensor], scale: float) -> None:
    # Unlike PEFT's loader, this fails on a name that matches nothing in the base.
    modules = {name.rpartition(".lora_")[0] for name in adapter}
    if not modules:
        raise ValueError("the adapter is empty")
    for module in modules:
        a, b = (adapter[f"{module}.lora_{side}.weight"].float() for side in "AB")
        weight = base.get_parameter(f"{module.removeprefix(_PEFT_PREFIX)}.weight")
        weight.addmm_(b, a, alpha=scale)


def _from_pretrained(
    name: str, cached: bool, options: dict[str, Any]
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    base = AutoModel.from_pretrained(name, local_files_only=cached, use_safetensors=True, **options)
    tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=cached)
    if len(tokenizer) < base.config.vocab_size // 2:
        # With its files missing, as after a broken download, a tokenizer loads empty.
        raise OSError("its tokenizer files are missing.")
    return base, tokenizer


@contextmanager
def _quiet(progress_bars: bool) -> Iterator[None]:
    """Silence the report on the unused language-model head, which would alarm a newcomer."""
    verbosity = transformers_logging.get_verbosity()
    hide_bars = not progress_bars and transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    if hide_bars:
        transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if hide_bars:
            transformers_logging.enable_progress_bar()
