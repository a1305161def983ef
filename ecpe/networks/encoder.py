"""The cascade's network: an encoder that reads a document once, and two heads over its turns."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ecpe.networks.tokens import Tokens, tokenize, window_of
from ecpe.schema import Document

_WIDTH = 256
_FARTHEST_LATER, _FARTHEST_EARLIER = 3, 8  # distances beyond these share an embedding


class Heads(nn.Module):
    def __init__(self, hidden_size: int, labels: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.emotion = nn.Linear(hidden_size, labels)
        self.target = nn.Linear(hidden_size, _WIDTH)
        self.candidate = nn.Linear(hidden_size, _WIDTH)
        self.relation = nn.Embedding(2 * (_FARTHEST_LATER + 1 + _FARTHEST_EARLIER), _WIDTH)
        nn.init.normal_(self.relation.weight, std=0.3)
        self.cause = nn.Sequential(
            nn.Linear(3 * _WIDTH, _WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(_WIDTH, 1)
        )

    def emotions(self, turns: Tensor) -> Tensor:
        """Logits over the labels, a row a turn."""
        logits: Tensor = self.emotion(self.dropout(turns))
        return logits

    def causes(self, turns: Tensor, speakers: Tensor, pairs: Tensor) -> Tensor:
        """The logit of P(cause | emotional) for each 0-based (target, candidate) row."""
        i, j = pairs.unbind(1)
        distance = (i - j).clamp(-_FARTHEST_LATER, _FARTHEST_EARLIER) + _FARTHEST_LATER
        relation = self.relation(2 * distance + (speakers[i] == speakers[j]))
        target = self.target(self.dropout(turns[i])) + relation
        candidate = self.candidate(self.dropout(turns[j])) + relation
        logits: Tensor = self.cause(torch.cat([target, candidate, target * candidate], dim=1))
        return logits.squeeze(1)


class CascadeNetwork(nn.Module):
    """Split at `frozen` layers, so that training computes the lower states only once."""

    bare_clauses = False

    def __init__(
        self, base: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, labels: int, frozen: int
    ) -> None:
        super().__init__()
        self.base: Any = base
        self.tokenizer = tokenizer
        self.frozen = frozen
        self.heads = Heads(base.config.hidden_size, labels)

    def tokenize(self, document: Document) -> Tokens:
        return tokenize(document, self.tokenizer, window_of(self.base), self.bare_clauses)

    def lower(self, ids: Tensor) -> Tensor:
        states: Tensor = self.base.embeddings(input_ids=ids)
        for layer in self.base.encoder.layer[: self.frozen]:
            states = layer(states)
        return states

    def upper(self, states: Tensor) -> Tensor:
        for layer in self.base.encoder.layer[self.frozen :]:
            states = layer(states)
        return states

    def states(self, tokens: Tokens, lower_states: list[Tensor] | None = None) -> list[Tensor]:
        """Each turn's token states."""
        kept = [
            self.upper(lower_states[k] if lower_states else self.lower(window.ids))[0, window.keep]
            for k, window in enumerate(tokens.windows)
        ]
        return list(torch.split(torch.cat(kept).float(), tokens.lengths.tolist()))


def means(states: list[Tensor]) -> Tensor:
    """A row a turn."""
    return torch.stack([turn.mean(0) for turn in states])
