"""A labelled document as a frozen encoder sees it, and the heads in NumPy that score it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, softmax

from ecpe.encoders.inference import with_offsets
from ecpe.encoders.onnx.runtime import Network
from ecpe.encoders.pooling import by_turn, sentence_means, shares, turn_chances
from ecpe.encoders.tokens import Tokens, relations
from ecpe.encoders.weights import Floats, Weights
from ecpe.loading.manifest import Manifest
from ecpe.schema import Example, Key

EMOTION, CAUSE = "emotion", "cause.3"  # the last layer of each head
_REACH = 16  # farther candidates are easy negatives, and their number is quadratic


@dataclass(frozen=True)
class Encoded:
    """An example as the heads read it."""

    example: Example
    tokens: Tokens
    turns: Floats  # for each unit, the mean of its tokens' states
    sentences: Floats  # the same for each part of a unit that is scored

    @classmethod
    def of(cls, example: Example, network: Network, manifest: Manifest) -> "Encoded":
        """Run the encoder on an example."""
        tokens = network.tokenize(manifest.as_trained(example.document), manifest.prose_style)
        states = network.states(tokens)
        turns = np.stack([turn.mean(0) for turn in states])
        return cls(example, tokens, turns, sentence_means(states, tokens))


@dataclass(frozen=True)
class Heads:
    """A model's emotion and cause heads, which give what their ONNX graphs give."""

    weights: Weights
    manifest: Manifest

    def layer(self, name: str) -> tuple[Floats, Floats]:
        """Return a linear layer's weight and bias."""
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def with_layer(self, name: str, weight: Floats, bias: Floats) -> "Heads":
        """Return a copy in which one linear layer is replaced."""
        return Heads(self.weights | {f"{name}.weight": weight, f"{name}.bias": bias}, self.manifest)

    def linear(self, name: str, rows: Floats) -> Floats:
        """Apply a linear layer."""
        weight, bias = self.layer(name)
        return rows @ weight.T + bias

    def emotions(self, encoded: Encoded) -> Floats:
        """Return each unit's distribution over the labels."""
        chances: Floats = softmax(self.linear(EMOTION, encoded.sentences), axis=1)
        if encoded.tokens.by_sentence:
            chances = turn_chances(chances, self.linear("context", encoded.turns), encoded.tokens)
        if not encoded.example.document.is_conversation:
            return chances
        offsets = [self.manifest.conversation_offsets.get(n, 0.0) for n in self.manifest.labels]
        return with_offsets(chances, offsets, encoded.tokens.speakers)

    def emotion_rows(self, encoded: Encoded) -> Floats:
        """Return the features that decide each unit's emotion: mostly its least calm sentence's.

        The heads score each sentence, so a regression on these rows only approximates them.
        """
        weights = shares(softmax(self.linear(EMOTION, encoded.sentences), axis=1), encoded.tokens)
        return by_turn(weights[:, None] * encoded.sentences, encoded.tokens)

    def candidates(self, encoded: Encoded) -> list[Key]:
        """Return the pairs that are in the model's scope."""
        document, manifest = encoded.example.document, self.manifest
        scope = (None if document.is_conversation else manifest.prose_scope) or manifest.scope
        in_scope = scope.candidates(document).items()
        return [(i, j) for i, causes in in_scope for j in causes if abs(i - j) <= _REACH]

    def cause_rows(self, encoded: Encoded, keys: list[Key]) -> Floats:
        """Return what the cause head's last layer reads, for each pair."""
        i, j = np.array(keys).T - 1
        relation = self.weights["relation.weight"][relations(i, j, encoded.tokens.speakers)]
        target = self.linear("target", encoded.turns)[i] + relation
        candidate = self.linear("candidate", encoded.turns)[j] + relation
        hidden = self.linear("cause.0", np.hstack([target, candidate, target * candidate]))
        activated: Floats = hidden * ndtr(hidden)  # GELU
        return activated

    def scores(self, encoded: Encoded) -> tuple[dict[Key, float], list[str]]:
        """Return each candidate's score, and each unit's likeliest emotion if it has one."""
        keys, chances = self.candidates(encoded), self.emotions(encoded)
        caused = expit(self.linear(CAUSE, self.cause_rows(encoded, keys))[:, 0])
        scores = (1 - chances[[i - 1 for i, _ in keys], 0]) * caused
        labels = [self.manifest.labels[1 + k] for k in chances[:, 1:].argmax(1)]
        return dict(zip(keys, scores.tolist(), strict=True)), labels
