"""Adding a span head to a trained encoder. The encoder stays as it is, and so do its pairs."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ecpe.encoders.network import SpanHead
from ecpe.encoders.saving import load_network, save_tensors
from ecpe.encoders.tokens import Integers, span_rule
from ecpe.errors import InputError
from ecpe.eval.metrics.spans import word_f1
from ecpe.loading.manifest import ADAPTER, ADAPTER_CONFIG, HEADS, SPAN_HEAD, Manifest
from ecpe.runs.runner import Progress
from ecpe.schema import Example, Key
from ecpe.text.letters import Span, whole_words
from ecpe.training.card import write_card
from ecpe.training.data import TrainingData
from ecpe.training.loop import Trainer
from ecpe.training.recipe import Recipe


@dataclass(frozen=True)
class _SpanPair:
    """A pair whose cause has gold spans."""

    text: str
    states: Tensor
    offsets: Integers
    target: Tensor
    distance: int
    spans: list[Span]

    def gold_edges(self) -> Tensor:
        """Return each gold span's first and last token."""
        inside = (_tokens_in(span, self.offsets) for span in self.spans)
        return torch.tensor([[tokens[0], tokens[-1]] for tokens in inside])


class SpanTrainer(Trainer[list[_SpanPair]]):
    """Trains a span head over a frozen encoder, on the pairs that have gold spans."""

    network: SpanHead

    def __init__(
        self, data: TrainingData, recipe: Recipe, folder: Path, progress: Progress
    ) -> None:
        super().__init__(data, recipe, folder, progress)
        for part, examples in (("training", data.train), ("dev", data.dev)):
            if not any(example.spans for example in examples):
                raise InputError(
                    f'No {part} pair of {", ".join(data.counts)} has a "span". Mark the causes\' '
                    "words, or add the corpus reccon or semeval24."
                )
        self._source = Path(recipe.base)
        self._manifest = Manifest.read(self._source)
        self._encoder, self._tokenizer = load_network(self._source, self._manifest)
        self.network = SpanHead(self._encoder.base.config.hidden_size)

    def prepare(self) -> list[list[_SpanPair]]:
        for name in (ADAPTER, ADAPTER_CONFIG, HEADS):
            shutil.copyfile(self._source / name, self.folder / name)
        self._dev = self._encode(self.data.dev, "Encoding dev documents")
        return self._encode(self.data.train, "Encoding training documents")

    def backward(self, batch: list[list[_SpanPair]]) -> None:
        pairs, losses = [pair for document in batch for pair in document], []
        for pair, edges in zip(pairs, self._edges(pairs), strict=True):
            # A pair has room for one span, so any of its gold spans will do.
            losses.append(-edges.gather(0, pair.gold_edges()).sum(1).logsumexp(0))
        torch.autograd.backward(torch.stack(losses).mean())

    @torch.no_grad()
    def calibrate(self) -> tuple[None, float]:
        scores = []
        for pairs in self._dev:
            for pair, edges in zip(pairs, self._edges(pairs), strict=True):
                unpadded = edges[: len(pair.offsets)].numpy()
                chosen = span_rule(self._manifest)(unpadded, pair.offsets)
                found = whole_words(pair.text, chosen)
                scores.append(max(word_f1(pair.text, found, span) for span in pair.spans))
        return None, 100 * fmean(scores)

    def save(self) -> None:
        weights = {name: weight.half() for name, weight in self.network.state_dict().items()}
        save_tensors(weights, self.folder / SPAN_HEAD)

    def description(self) -> dict[str, Any]:
        spans = [sorted(example.spans) for example in self.data.train + self.data.dev]
        return self._manifest.model_dump() | {"spans": spans}

    def describe(self) -> Manifest:
        record = self.record()
        del record["recipe"]["base"]  # a path on this machine
        manifest = self._manifest.model_copy(update={"span_training": record})
        manifest.write(self.folder)
        write_card(manifest, self.folder)
        return manifest

    def _edges(self, pairs: list[_SpanPair]) -> Tensor:
        """Return the log-probabilities that each token starts and ends each pair's span."""
        edges: Tensor = self.network(
            [pair.states for pair in pairs],
            [pair.offsets for pair in pairs],
            torch.stack([pair.target for pair in pairs]),
            [pair.distance for pair in pairs],
        )
        return edges

    def _encode(self, examples: Sequence[Example], title: str) -> list[list[_SpanPair]]:
        marked = self.progress.track([example for example in examples if example.spans], title)
        return [pairs for example in marked if (pairs := list(self._span_pairs(example)))]

    @torch.no_grad()
    def _span_pairs(self, example: Example) -> Iterator[_SpanPair]:
        """Encode the example, and yield each pair whose gold spans cover a token."""
        shown = self._manifest.as_trained(example.document)
        tokens = self._tokenizer(shown, self._manifest.prose_style)
        [states] = self._encoder.states([tokens])
        gold: dict[Key, list[Span]] = defaultdict(list)
        for i, j, start, end in sorted(example.spans):
            if len(_tokens_in((start, end), tokens.offsets[j - 1])):
                gold[i, j].append((start, end))
        for (i, j), spans in gold.items():
            text, target = example.document.unit(j).text, states[i - 1].mean(0)
            yield _SpanPair(text, states[j - 1], tokens.offsets[j - 1], target, i - j, spans)


def _tokens_in(span: Span, offsets: Integers) -> Integers:
    """Return the indices of the tokens that overlap the span."""
    return ((offsets[:, 0] < span[1]) & (span[0] < offsets[:, 1])).nonzero()[0]
