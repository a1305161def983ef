"""A document's gold labels beside what a method made of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ecpe.schema import NEUTRAL, Example, Key, Result

# The corpora's names for the same emotions.
_SYNONYMS = {"happiness": "joy", "happy": "joy", "sad": "sadness", "angry": "anger"}


@dataclass(frozen=True)
class Attempt:
    example: Example
    result: Result
    # For each pair of another system, the words of its cause, which are scored as they stand.
    words: Sequence[range] | None = None

    @property
    def gold(self) -> frozenset[Key]:
        return self.example.pairs

    @cached_property
    def predicted(self) -> frozenset[Key]:
        return frozenset(pair.key for pair in self.result.pairs)

    @property
    def failed(self) -> bool:
        return self.result.status == "failed"

    @cached_property
    def emotional(self) -> frozenset[int]:
        """By the gold labels: some emotional units have no cause."""
        return frozenset(n for n, e in enumerate(self.example.emotions, 1) if e != NEUTRAL)

    def gold_label(self, target: int) -> str:
        return label(self.example.emotions[target - 1])


def label(name: str | None) -> str:
    lower = (name or "").lower()
    return _SYNONYMS.get(lower, lower)


def causes_by_target(pairs: Iterable[Key]) -> defaultdict[int, set[int]]:
    causes = defaultdict(set)
    for target, cause in pairs:
        causes[target].add(cause)
    return causes
