"""Exporting the encoder and its heads as ONNX graphs, which mirror the trained PyTorch modules."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from ecpe.encoders.onnx.runtime import CAUSES, CONTEXT, EMOTIONS, ENCODER, SPANS, WORDS
from ecpe.encoders.weights import Floats, Weights, merge, read_base, read_weights, refusing_damage
from ecpe.errors import InputError
from ecpe.loading.downloads import CONFIG, TOKENIZER, WEIGHTS
from ecpe.loading.manifest import HEADS, SPAN_HEAD, Manifest, Precision

FLOAT, INTEGER = TensorProto.FLOAT, TensorProto.INT64
Value = str | NDArray[Any]  # the name of a value in the graph, or a constant

_FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
_IR_VERSION, _OPSET = 10, 21

_TANH_GELU = ("Gelu", {"approximate": "tanh"})
_SILU = ("QuickGelu", {"domain": "com.microsoft", "alpha": 1.0})
_ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": ("Relu", {}),
    "silu": _SILU,
    "swish": _SILU,
}


def prepare(folder: Path, manifest: Manifest, base: Path, precision: Precision, into: Path) -> None:
    """Export a trained model, with its adapter merged, into the folder `into`.

    Anything that is wrong with the weights is found here, before the first document.
    """
    with refusing_damage(folder, manifest):
        config, weights = json.loads((base / CONFIG).read_bytes()), read_base(base / WEIGHTS)
        heads = read_weights(folder / HEADS)
        if heads["emotion.weight"].shape != (len(manifest.labels), config["hidden_size"]):
            raise ValueError("the heads are of another size")
        merge(weights, folder)
        _write_encoder(base, weights, precision, into)
        export_emotions(heads, into / EMOTIONS)
        export_causes(heads, into / CAUSES)
        if manifest.by_sentence:
            export_context(heads, into / CONTEXT)
    if manifest.span_training:
        try:
            with refusing_damage(folder, manifest):
                export_spans(read_weights(folder / SPAN_HEAD), into / SPANS)
        except (FileNotFoundError, InputError) as error:
            raise InputError(
                f"{folder / SPAN_HEAD} is missing or damaged. "
                "Restore it, or run `ecpe train spans`."
            ) from error


def prepare_base(base: Path, precision: Precision, into: Path) -> None:
    """Export a pretrained encoder as it is, with no adapter and no heads."""
    _write_encoder(base, read_base(base / WEIGHTS), precision, into)


def export_encoder(base: Weights, config: dict[str, Any], precision: Precision, path: Path) -> None:
    """Write the graph from one window's word embeddings and positions to its tokens' states."""
    graph, epsilon = Graph(base), config.get("layer_norm_eps", 1e-12)
    product: Callable[[str, str], str] = graph.linear
    rowwise_product = product
    if precision == "int8":
        # The feed-forward layer's activations have outliers, which one scale cannot hold.
        product, rowwise_product = graph.int8_linear, graph.rowwise_int8_linear
    if (named := config.get("hidden_act", "gelu")) not in _ACTIVATIONS:
        raise InputError(f"ecpe cannot run a base with the activation {named}. Use another base.")
    activation, options = _ACTIVATIONS[named]

    def add_and_norm(states: str, update: str, module: str) -> str:
        return graph.layer_norm(graph.op("Add", update, states), f"{module}.LayerNorm", epsilon)

    # RoBERTa numbers its positions from after the padding token's id.
    first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
    position_table = base["embeddings.position_embeddings.weight"][first:]
    position_table = position_table + base["embeddings.token_type_embeddings.weight"][0]
    positions = graph.op("Gather", position_table, graph.input("positions", INTEGER, 2))
    states = add_and_norm(graph.input("words", FLOAT, 3), positions, "embeddings")
    for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        parts = [product(states, f"{layer}.attention.self.{p}") for p in ("query", "key", "value")]
        update = graph.fused("MultiHeadAttention", *parts, num_heads=config["num_attention_heads"])
        update = product(update, f"{layer}.attention.output.dense")
        states = add_and_norm(states, update, f"{layer}.attention.output")
        update = graph.op(activation, product(states, f"{layer}.intermediate.dense"), **options)
        update = rowwise_product(update, f"{layer}.output.dense")
        states = add_and_norm(states, update, f"{layer}.output")
    graph.save(states, path)


def export_emotions(heads: Weights, path: Path) -> None:
    """Write the graph from the mean states of turns, or of sentences, to their distributions."""
    graph = Graph(heads)
    graph.save(graph.op("Softmax", graph.linear(graph.input("turns", FLOAT, 2), "emotion")), path)


def export_context(heads: Weights, path: Path) -> None:
    """Write the graph from the turns' mean states to the leanings that `pooling` takes."""
    graph = Graph(heads)
    graph.save(graph.linear(graph.input("turns", FLOAT, 2), "context"), path)


def export_causes(heads: Weights, path: Path) -> None:
    """Write the graph from the turns' mean states to each pair's P(cause | emotional)."""
    graph = Graph(heads)
    turns = graph.input("turns", FLOAT, 2)
    relation = graph.op("Gather", heads["relation.weight"], graph.input("relations", INTEGER, 1))

    def side(role: str) -> str:
        rows = graph.op("Gather", graph.linear(turns, role), graph.input(f"{role}s", INTEGER, 1))
        return graph.op("Add", rows, relation)

    logits = _pair_mlp(graph, side("target"), side("candidate"), "cause.0", "cause.3")
    graph.save(graph.op("Sigmoid", logits), path)


def export_spans(head: Weights, path: Path) -> None:
    """Write the graph from a cause's token states to start and end logits for each target."""
    graph = Graph(head)

    def projected(role: str) -> str:
        rows = graph.input(f"{role}s", FLOAT, 2)
        return graph.linear(graph.layer_norm(rows, f"{role}.0"), f"{role}.2")

    def gates(kind: str) -> Any:
        """Return GRU weights in ONNX's gate order: update, reset, new. PyTorch has reset first."""
        directions = (np.split(head[f"context.{kind}_l0{end}"], 3) for end in ("", "_reverse"))
        return np.stack([np.concatenate([z, r, n]) for r, z, n in directions])

    second_axis, recurrent = np.array([1]), gates("weight_hh")
    contextual = graph.op(
        "GRU",
        graph.op("Unsqueeze", projected("token"), second_axis),
        gates("weight_ih"),
        recurrent,
        np.concatenate([gates("bias_ih"), gates("bias_hh")], 1),
        direction="bidirectional",
        hidden_size=recurrent.shape[2],
        linear_before_reset=1,
    )
    distance = graph.op("Gather", head["distance.weight"], graph.input("distances", INTEGER, 1))
    targets = graph.op("Unsqueeze", graph.op("Add", projected("target"), distance), second_axis)
    tokens = graph.op("Flatten", contextual)
    shape = graph.op("Shape", graph.op("Mul", tokens, targets))
    sides = (graph.op("Expand", side, shape) for side in (tokens, targets))
    graph.save(_pair_mlp(graph, next(sides), next(sides), "edges.0", "edges.2"), path)


class Graph:
    """Builds an ONNX graph over named weights. Adding a node returns the name of its output."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, kind: int, rank: int) -> str:
        """Declare an input with this element type and number of dimensions."""
        self._inputs.append(helper.make_tensor_value_info(name, kind, [None] * rank))
        return name

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add an operator. An input that is an array becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def fused(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add one of ONNX Runtime's own operators."""
        return self.op(kind, *inputs, domain=_FUSED, **attributes)

    def parameters(self, module: str) -> tuple[Floats, Floats]:
        return self.weights[f"{module}.weight"], self.weights[f"{module}.bias"]

    def layer_norm(self, rows: str, module: str, epsilon: float = 1e-5) -> str:
        return self.op("LayerNormalization", rows, *self.parameters(module), epsilon=epsilon)

    def linear(self, rows: str, module: str) -> str:
        weight, bias = self.parameters(module)
        return self.op("Add", self.op("MatMul", rows, weight.T), bias)

    def int8_linear(self, rows: str, module: str) -> str:
        """Add an int8 linear layer in which all the rows share one scale."""
        weight, bias = self.parameters(module)
        return self.fused("DynamicQuantizeMatMul", rows, *_quantised(weight), bias)

    def rowwise_int8_linear(self, rows: str, module: str) -> str:
        """Add an int8 linear layer with a scale per row, so a token's outliers spoil no other."""
        weight, bias = self.parameters(module)
        largest = self.op("ReduceMax", self.op("Abs", rows), np.array([-1]))
        largest = self.op("Add", largest, np.array(1e-6, np.float32))
        scaled = self.op("Mul", rows, self.op("Reciprocal", largest))
        product = self.fused("DynamicQuantizeMatMul", scaled, *_quantised(weight))
        return self.op("Add", self.op("Mul", product, largest), bias)

    def save(self, output: str, path: Path) -> None:
        """Write the graph, with its weights in a file beside it."""
        outputs = [helper.make_tensor_value_info(output, FLOAT, None)]
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
        # Beside the graph, the weights are mapped into memory instead of being parsed.
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name


def _quantised(weight: Floats) -> tuple[NDArray[np.int8], Floats, NDArray[np.int8]]:
    """Return the weight as integers, with each output's scale and zero point.

    The integers have seven bits, as ONNX Runtime advises: x86 without VNNI sums two products in 16
    bits, which eight-bit weights would overflow. Every processor gets the same weights, so that
    results agree.
    """
    scales = np.maximum(np.abs(weight).max(1), 1e-12) / np.float32(63)
    return np.rint(weight.T / scales).astype(np.int8), scales, np.zeros(len(weight), np.int8)


def _pair_mlp(graph: Graph, one: str, other: str, hidden: str, output: str) -> str:
    """Add a two-layer perceptron over two vectors and their elementwise product."""
    both = graph.op("Concat", one, other, graph.op("Mul", one, other), axis=-1)
    return graph.linear(graph.op("Gelu", graph.linear(both, hidden)), output)


def _write_encoder(base: Path, weights: Weights, precision: Precision, into: Path) -> None:
    """Write the encoder's graph, word embeddings, configuration and tokenizer."""
    # The table is most of a multilingual model, so it stays on disk and is read by the row.
    words = weights.pop("embeddings.word_embeddings.weight")
    np.save(into / WORDS, words.astype(np.float16) if precision == "int8" else words)
    del words
    config = json.loads((base / CONFIG).read_bytes())
    export_encoder(weights, config, precision, into / ENCODER)
    for name in (CONFIG, TOKENIZER):
        shutil.copyfile(base / name, into / name)
