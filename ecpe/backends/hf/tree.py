"""Token sequences packed as a trie, so that what they share is computed once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ecpe.backends.hf.chat import Ids

# Each is tested: its layers honour a 4D mask and given positions, and its output layer is linear.
ARCHITECTURES = ("gemma", "gpt2", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")


def is_exact_for(config: Any) -> bool:
    """Whether packing leaves a model's probabilities as they are."""
    kinds = getattr(config, "layer_types", None)
    windowed = set(kinds) != {"full_attention"} if kinds else getattr(config, "sliding_window", 0)
    # These change with the length of the whole input.
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        config.model_type in ARCHITECTURES and not windowed and rope not in ("dynamic", "longrope")
    )


class Tree:
    """Nodes are numbered depth first, so a node's descendants are those from it up to its `end`."""

    def __init__(self, sequences: Sequence[Ids]) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        ends: dict[int, int] = {}
        path: list[int] = []
        leaves = [0] * len(sequences)
        for k, shared in _in_order(sequences):
            ends |= dict.fromkeys(path[shared:], len(tokens))
            new = sequences[k][shared:].tolist()
            path[shared:] = range(len(tokens), len(tokens) + len(new))
            tokens += new
            depths += range(shared, len(path))
            leaves[k] = path[-1]
        self.tokens, self.depths = torch.tensor(tokens), torch.tensor(depths)
        self.ends = torch.tensor([ends.get(node, len(tokens)) for node in range(len(tokens))])
        self.leaves = torch.tensor(leaves)  # the last node of each sequence

    def __len__(self) -> int:
        return len(self.tokens)

    def path(self, k: int) -> Tensor:
        """The nodes of sequence `k`."""
        leaf = self.leaves[k]
        return (self.ends[: leaf + 1] > leaf).nonzero().flatten()

    def inputs(self, nodes: Tensor, seen: Tensor, like: Tensor) -> dict[str, Tensor]:
        """A model's arguments for `nodes`, each attending to its ancestors among `seen`."""
        rows, starts, ends = (t.to(like.device) for t in (nodes[:, None], seen, self.ends[seen]))
        attends = (starts <= rows) & (rows < ends)
        mask = like.new_zeros(attends.shape).masked_fill_(~attends, torch.finfo(like.dtype).min)
        return {
            "input_ids": self.tokens[nodes][None].to(like.device),
            "position_ids": self.depths[nodes][None].to(like.device),
            "attention_mask": mask[None, None],
        }


def packs(sequences: Sequence[Ids], size: int) -> Iterator[list[int]]:
    """Groups of sequences whose trees have at most `size` nodes besides their first sequence."""
    group: list[int] = []
    nodes = 0
    for k, shared in _in_order(sequences):
        nodes += len(sequences[k]) - shared if group else 0
        if nodes > size:
            yield group
            group, nodes = [], 0
        group.append(k)
    yield group


def _in_order(sequences: Sequence[Ids]) -> Iterator[tuple[int, int]]:
    """Each sequence's index, with the number of tokens that it shares with the one before."""
    previous = np.empty(0, np.int32)
    for k in sorted(range(len(sequences)), key=lambda k: sequences[k].tobytes()):
        overlap = min(len(previous), len(sequences[k]))
        differences = np.flatnonzero(previous[:overlap] != sequences[k][:overlap])
        yield k, int(differences[0]) if len(differences) else overlap
        previous = sequences[k]
