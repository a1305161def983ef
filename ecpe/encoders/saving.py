"""Loading and saving the PyTorch network: a PEFT adapter and the heads, over a base model."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor
from transformers import PreTrainedModel

from ecpe.encoders.network import CascadeNetwork
from ecpe.encoders.tokens import DocumentTokenizer
from ecpe.encoders.weights import BERT_LIKE, PEFT_PREFIX, merge, refusing_damage
from ecpe.errors import InputError
from ecpe.files import write_bytes
from ecpe.loading.downloads import TOKENIZER, base_files
from ecpe.loading.hub import encoder_of, use_onednn
from ecpe.loading.manifest import ADAPTER, HEADS, WINDOW, Manifest


def save_tensors(
    tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Write a safetensors file. The library's `save_file` would let only its owner read it."""
    write_bytes(path, save(tensors, metadata))


def load_base(
    name: str,
    revision: str | None = None,
    window: int = WINDOW,
    dtype: torch.dtype = torch.float32,
    by_sentence: bool = False,
) -> tuple[PreTrainedModel, DocumentTokenizer]:
    """Load a pretrained BERT-like encoder and its tokenizer."""
    base = encoder_of(name, revision, dtype)
    if base.config.model_type not in BERT_LIKE:
        raise InputError(f"{name} is a {base.config.model_type} model. Use a BERT or a RoBERTa.")
    # Read the file as inference does: transformers may build a different tokenizer from it.
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = Tokenizer.from_file(str(base_files(name, revision, Path(scratch)) / TOKENIZER))
    return base, DocumentTokenizer(
        tokenizer, base.config.max_position_embeddings, window, by_sentence
    )


def adapt(
    base: PreTrainedModel, adapter: LoraConfig, labels: int, by_sentence: bool
) -> CascadeNetwork:
    """Add a LoRA adapter and heads to the base. Trainable weights are always in float32."""
    inject_adapter_in_model(adapter, base)
    for weight in base.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    layers: Any = adapter.layers_to_transform
    return CascadeNetwork(base, labels, min(layers), by_sentence)


def save_weights(network: CascadeNetwork, folder: Path) -> None:
    """Write the trained weights in half precision, under the names that PEFT gives them."""
    adapter = {name: weight.detach().half() for name, weight in _adapter_of(network).items()}
    save_tensors(adapter, folder / ADAPTER)
    save_tensors({k: v.half() for k, v in network.heads.state_dict().items()}, folder / HEADS)


@torch.no_grad()
def load_weights(network: CascadeNetwork, folder: Path, manifest: Manifest) -> None:
    """Load a folder's adapter and heads into the network, to train it further.

    The network may have more labels than the folder, after the folder's own.
    """
    with refusing_damage(folder, manifest):
        saved = load_file(folder / ADAPTER) | load_file(folder / HEADS)
        for name, weight in (_adapter_of(network) | network.heads.state_dict()).items():
            rows = len(manifest.labels) if name.startswith("emotion.") else len(weight)
            weight[:rows] = saved[name]


def load_network(folder: Path, manifest: Manifest) -> tuple[CascadeNetwork, DocumentTokenizer]:
    """Load a trained network and its tokenizer, with the adapter merged into the base."""
    base, tokenizer = load_base(
        manifest.base_model,
        manifest.base_revision,
        manifest.window,
        by_sentence=manifest.by_sentence,
    )
    network = CascadeNetwork(base, len(manifest.labels), frozen=0, by_sentence=manifest.by_sentence)
    with refusing_damage(folder, manifest):
        merge({name: weight.numpy() for name, weight in base.state_dict().items()}, folder)
        network.heads.load_state_dict(load_file(folder / HEADS))
    use_onednn(base)
    return network.eval(), tokenizer


def _adapter_of(network: CascadeNetwork) -> dict[str, torch.Tensor]:
    """Return the adapter's weights under the names that PEFT saves them by."""
    return {
        PEFT_PREFIX + name.replace(".default.", "."): weight
        for name, weight in network.base.named_parameters()
        if "lora_" in name
    }
