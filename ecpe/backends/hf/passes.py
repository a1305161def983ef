"""Forward passes over many sequences: packed as a tree where that is exact, or else padded."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from ecpe.backends.hf.chat import Ids
from ecpe.backends.hf.tree import Tree, is_exact_for, packs

# Nodes in one pass. Attention within a pass is dense, so a CPU does best with few.
_CHUNK = {"cpu": 256, "cuda": 2048}
_PADDED_TOKENS = 2048
_NODES_IN_TRAINING = {"cpu": 1024, "cuda": 4096}


def walk(network: Any, tree: Tree) -> Iterator[tuple[Tensor, Tensor, DynamicCache]]:
    """Each chunk's nodes, their final states, and a cache that ends with them.

    Between chunks the cache keeps only the ancestors of what is still to come.
    """
    like = network.get_input_embeddings().weight
    cache, seen = DynamicCache(), torch.empty(0, dtype=torch.long)
    for nodes in torch.split(torch.arange(len(tree)), _CHUNK[like.device.type]):
        seen = torch.cat([seen, nodes])
        inputs = tree.inputs(nodes, seen, like)
        output = network.base_model(**inputs, cache=cache, use_cache=True)
        yield nodes, output.last_hidden_state[0], cache
        alive = (tree.ends[seen] > nodes[-1] + 1).nonzero().flatten()
        seen, alive = seen[alive], alive.to(like.device)
        layer: Any
        for layer in cache.layers:
            layer.keys = layer.keys.index_select(2, alive)
            layer.values = layer.values.index_select(2, alive)


def next_logits(
    network: Any, prompts: Sequence[Ids], tokens: list[int]
) -> Iterator[tuple[list[int], Tensor]]:
    """Pass by pass: the prompts that it finished, and the logits of `tokens` after each."""
    if not is_exact_for(network.config):
        for group in _padded_groups(prompts):
            logits = _padded_logits(network, [prompts[k] for k in group], [1] * len(group))
            yield group, logits[:, tokens].float()
        return
    tree, rows = Tree(prompts), network.get_output_embeddings().weight[tokens].float()
    for nodes, states, _ in walk(network, tree):
        done = ((nodes[0] <= tree.leaves) & (tree.leaves <= nodes[-1])).nonzero().flatten()
        yield done.tolist(), linear(states[tree.leaves[done] - nodes[0]].float(), rows)


def last_logits(
    network: Any, sequences: Sequence[Ids], counts: Sequence[int]
) -> Iterator[tuple[list[int], Tensor]]:
    """For training, pass by pass: its sequences, and the logits at the last `counts` of each.

    These passes share no cache, which gradient checkpointing would forbid.
    """
    if not is_exact_for(network.config):
        for group in _padded_groups(sequences):
            own = [sequences[k] for k in group]
            yield group, _padded_logits(network, own, [counts[k] for k in group])
        return
    for group in packs(sequences, _NODES_IN_TRAINING[network.device.type]):
        tree = Tree([sequences[k] for k in group])
        nodes = torch.arange(len(tree))
        inputs = tree.inputs(nodes, nodes, network.get_input_embeddings().weight)
        states = network.base_model(**inputs, use_cache=False).last_hidden_state[0]
        wanted = torch.cat([tree.path(own)[-counts[k] :] for own, k in enumerate(group)])
        yield group, network.get_output_embeddings()(states[wanted])


def _padded_groups(sequences: Sequence[Ids]) -> Iterator[list[int]]:
    order = sorted(range(len(sequences)), key=lambda k: -len(sequences[k]))
    while order:
        size = max(1, _PADDED_TOKENS // len(sequences[order[0]]))
        yield order[:size]
        del order[:size]


def _padded_logits(network: Any, sequences: Sequence[Ids], counts: Sequence[int]) -> Tensor:
    """Padding on the right needs no mask: no causal model looks ahead."""
    ids = pad_sequence([torch.from_numpy(s).long() for s in sequences], batch_first=True)
    wanted = torch.zeros_like(ids, dtype=torch.bool)
    for row, (sequence, count) in enumerate(zip(sequences, counts, strict=True)):
        wanted[row, len(sequence) - count : len(sequence)] = True
    # A hook, so that whatever the model does to its logits afterwards is still done.
    head = network.get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, states: states[0][wanted][None]):
        logits: Tensor = network(input_ids=ids.to(network.device), use_cache=False).logits
    return logits[0]
