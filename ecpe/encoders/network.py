"""The cascade's PyTorch network, for training: an encoder with emotion, cause and span heads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence
from transformers import PreTrainedModel

from ecpe.encoders.pooling import MAX_SHIFT, NORM_ORDER
from ecpe.encoders.tokens import (
    RELATIONS,
    SPAN_DISTANCES,
    Integers,
    Tokens,
    relations,
    span_distances,
)
from ecpe.schema import Key

_WIDTH = 256
_SPAN_WIDTH = 128


class Heads(nn.Module):
    """The emotion classifier and the cause scorer, both over mean states."""

    def __init__(self, hidden_size: int, labels: int, by_sentence: bool) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.emotion = nn.Linear(hidden_size, labels)
        self.target = nn.Linear(hidden_size, _WIDTH)
        self.candidate = nn.Linear(hidden_size, _WIDTH)
        self.relation = nn.Embedding(RELATIONS, _WIDTH)
        nn.init.normal_(self.relation.weight, std=0.3)
        self.cause = nn.Sequential(
            nn.Linear(3 * _WIDTH, _WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(_WIDTH, 1)
        )
        if by_sentence:
            self.context = nn.Linear(hidden_size, 2)

    def emotions(self, states: list[Tensor], tokens: Tokens) -> Tensor:
        """Return logits over the labels, one row per turn, given each turn's token states.

        Sentences are combined as in `pooling.turn_chances`.
        """
        counts = list(map(len, tokens.sentence_lengths))
        sentences = torch.split(
            torch.cat(states), [n for unit in tokens.sentence_lengths for n in unit]
        )
        logits: Tensor = self.emotion(self.dropout(means(sentences)))
        if not tokens.by_sentence:
            return logits
        powers = NORM_ORDER * (logits[:, 1:] - logits[:, :1])
        felt = torch.stack([turn.logsumexp(0) for turn in torch.split(powers, counts)]) / NORM_ORDER
        own, following = self.context(self.dropout(means(states))).unbind(1)
        so_far = torch.from_numpy(tokens.speakers[:, None] == tokens.speakers).tril().float()
        context = so_far @ own / so_far.sum(1) + pad(following[:-1], (1, 0))
        return torch.cat([-MAX_SHIFT * (context[:, None] / MAX_SHIFT).tanh(), felt], 1)

    def causes(self, turns: Tensor, speakers: Integers, keys: Sequence[Key]) -> Tensor:
        """Return the logit of P(cause | emotional) for each (target, candidate)."""
        i, j = np.array(keys).T - 1
        relation = self.relation(torch.from_numpy(relations(i, j, speakers)))
        target = self.target(self.dropout(turns[i])) + relation
        candidate = self.candidate(self.dropout(turns[j])) + relation
        logits: Tensor = self.cause(torch.cat([target, candidate, target * candidate], dim=1))
        return logits.squeeze(1)


class CascadeNetwork(nn.Module):
    """A pretrained encoder with the emotion and cause heads.

    It is split after `frozen` layers, so that training computes the lower states only once.
    """

    def __init__(self, base: PreTrainedModel, labels: int, frozen: int, by_sentence: bool) -> None:
        super().__init__()
        self.base: Any = base
        self.frozen = frozen
        self.heads = Heads(base.config.hidden_size, labels, by_sentence)

    def lower(self, documents: Sequence[Tokens]) -> list[Tensor]:
        """Return each document's states after the frozen layers, with its windows concatenated."""
        ids = (torch.from_numpy(w.ids)[None] for tokens in documents for w in tokens.windows)
        states = torch.cat([self.base.embeddings(input_ids=row)[0] for row in ids])
        states = _run_layers(self.base.encoder.layer[: self.frozen], states, documents)
        return list(
            torch.split(states, [sum(_window_sizes([tokenized])) for tokenized in documents])
        )

    def states(
        self, documents: Sequence[Tokens], lower: list[Tensor] | None = None
    ) -> list[list[Tensor]]:
        """Return each turn's token states for each document, starting from `lower` if given."""
        states = torch.cat(lower or self.lower(documents))
        states = _run_layers(self.base.encoder.layer[self.frozen :], states, documents).float()
        windows = iter(torch.split(states, _window_sizes(documents)))
        return [
            list(
                torch.split(
                    torch.cat([next(windows)[w.keep] for w in tokenized.windows]), tokenized.lengths
                )
            )
            for tokenized in documents
        ]


class SpanHead(nn.Module):
    """Predicts the first and last token of the span that states a cause."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.token = _projection(hidden_size)
        self.target = _projection(hidden_size)
        self.distance = nn.Embedding(SPAN_DISTANCES, _SPAN_WIDTH)
        nn.init.normal_(self.distance.weight, std=0.3)
        self.context = nn.GRU(_SPAN_WIDTH, _SPAN_WIDTH // 2, bidirectional=True)
        self.edges = nn.Sequential(
            nn.Linear(3 * _SPAN_WIDTH, _SPAN_WIDTH), nn.GELU(), nn.Linear(_SPAN_WIDTH, 2)
        )

    def forward(
        self, states: list[Tensor], offsets: list[Integers], targets: Tensor, distances: list[int]
    ) -> Tensor:
        """Return the log-probabilities that each token of a cause starts and ends the span.

        Each argument has one item per pair: the cause's states and offsets, the target's mean
        state, and how many turns later the target stands.
        """
        projected = self.token(torch.cat(states)).split([len(cause) for cause in states])
        contextual, _ = self.context(pack_sequence(list(projected), enforce_sorted=False))
        tokens = pad_packed_sequence(contextual, batch_first=True)[0]
        target = self.target(targets) + self.distance(torch.from_numpy(span_distances(distances)))
        target = target[:, None].expand_as(tokens)
        logits: Tensor = self.edges(torch.cat([tokens, target, tokens * target], 2))
        has_letter = pad_sequence([torch.from_numpy(cause[:, 1] > 0) for cause in offsets], True)
        return logits.masked_fill(~has_letter[:, :, None], -torch.inf).log_softmax(1)


def means(states: Sequence[Tensor]) -> Tensor:
    """Return the mean of the token states of each turn or sentence, as rows."""
    return torch.stack([turn.mean(0) for turn in states])


def _window_sizes(documents: Sequence[Tokens]) -> list[int]:
    return [len(window.ids) for tokens in documents for window in tokens.windows]


def _run_layers(layers: Any, states: Tensor, documents: Sequence[Tokens]) -> Tensor:
    """Run a batch through transformer layers without padding.

    All its tokens are rows of one matrix, which only attention splits into windows.
    """
    sizes = _window_sizes(documents)
    for layer in layers:
        self_attention = layer.attention.self
        by_head = (
            part(states)
            .unflatten(1, (self_attention.num_attention_heads, -1))
            .transpose(0, 1)
            .split(sizes, 1)
            for part in (self_attention.query, self_attention.key, self_attention.value)
        )
        attended = [_attend(*window) for window in zip(*by_head, strict=True)]
        states = layer.attention.output(torch.cat(attended, 1).transpose(0, 1).flatten(1), states)
        states = layer.output(layer.intermediate(states), states)
    return states


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Compute scaled dot-product attention.

    On a CPU this is twice as fast as PyTorch's own. In bfloat16 it is coarser, as the logits are
    rounded.
    """
    attended: Tensor = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    return attended


def _projection(hidden_size: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(hidden_size), nn.Dropout(0.2), nn.Linear(hidden_size, _SPAN_WIDTH)
    )
