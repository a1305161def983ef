"""Tokenizing a document for the encoder: `A: text</s>` for each turn, in overlapping windows.

A model that reads by sentence is instead shown each sentence of a conversation alone. This module
also has the indices of the heads' distance embeddings, and the way from tokens back to a span.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, dropwhile, pairwise
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ecpe.loading.manifest import WINDOW, Manifest, ProseStyle
from ecpe.schema import Document
from ecpe.text.letters import Letters, Span

Integers = NDArray[np.int64]

HAN_LETTERS = "\u3400-\u9fff"
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_SPLIT_CONTRACTION = re.compile(r"(?<=\w) ?' ?(?=(?:s|t|m|d|re|ve|ll)\b)")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?;:%)]|n't\b)")
_HAN = re.compile(f"[{HAN_LETTERS}]")
_SPACE_BESIDE_HAN = re.compile(f"(?<=[{HAN_LETTERS}]) | (?=[{HAN_LETTERS}])")
_PUNCTUATION = re.compile(r"[\W_]+")
_CLAUSE_PUNCTUATION = re.compile(r"""[,;:!?"–—]|(?<!\w)['-]|['.-](?!\w)""")
_SENTENCE_END = re.compile(
    rf"""[.!?]["')]?(?= )|[!?](?=[\u3040-\u30ff{HAN_LETTERS}])|[。।؟۔]++["')」』]?+(?=.)"""
)
_WRAPPED_FROM = 50  # columns

# Distances beyond these share an embedding.
_FARTHEST_LATER, _FARTHEST_EARLIER, _FARTHEST_FOR_SPANS = 3, 8, 3
RELATIONS = 2 * (_FARTHEST_LATER + 1 + _FARTHEST_EARLIER)
SPAN_DISTANCES = _FARTHEST_FOR_SPANS + 2


@dataclass(frozen=True)
class TokenWindow:
    """The token ids that the encoder reads in one pass."""

    ids: Integers
    keep: slice  # the positions whose states are taken from this window, not from a neighbour


@dataclass(frozen=True)
class Tokens:
    """A tokenized document."""

    windows: list[TokenWindow]
    sentence_lengths: list[list[int]]  # for each unit, the tokens in each part that is scored
    speakers: Integers  # each unit's speaker, numbered by first appearance
    offsets: list[Integers]  # for each unit, where its tokens' letters stand in its text, or 0, 0
    by_sentence: bool  # or else each unit is one part, read with its neighbours

    @property
    def lengths(self) -> list[int]:
        """The tokens in each unit."""
        return list(map(sum, self.sentence_lengths))


class DocumentTokenizer:
    """Turns a document into `Tokens`, for both training and inference.

    `positions` is the base's number of position embeddings, and `window` is the window size for
    conversations. With `by_sentence`, no window of a conversation holds more than one sentence.
    """

    def __init__(
        self, tokenizer: Tokenizer, positions: int, window: int, by_sentence: bool = False
    ) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        self._tokenizer, self._by_sentence = tokenizer, by_sentence
        self._prose_window = min(WINDOW, positions - 2)  # RoBERTa reserves two
        self._window = min(window, self._prose_window)
        self._start, self._end = tokenizer.encode("").ids
        # A SentencePiece vocabulary finds its special tokens in a user's text all the same.
        unknown = tokenizer.token_to_id("<unk>")
        special = (id for id, t in tokenizer.get_added_tokens_decoder().items() if t.special)
        self._as_text = {} if unknown is None else dict.fromkeys(special, unknown)

    def __call__(self, document: Document, prose: ProseStyle) -> Tokens:
        by_sentence = self._by_sentence and document.is_conversation
        style = "lettered" if document.is_conversation else prose
        lettered = style == "lettered" and not by_sentence
        # Speakers become letters, so that a result never depends on what someone is called.
        order: dict[str, int] = {}
        names = ((unit.speaker or "").casefold() for unit in document.units)
        speakers = [order.setdefault(name, len(order)) for name in names]
        units, offsets = [], []
        for speaker, unit in zip(speakers, document.units, strict=True):
            if by_sentence:
                texts = _sentences(unit.text) or [""]
            else:
                name = f"{ascii_uppercase[speaker % len(ascii_uppercase)]}: " if lettered else ""
                texts = [name + (_bare(unit.text) if style == "bare" else _as_typed(unit.text))]
            line, ends = "".join(texts), accumulate(map(len, texts), initial=0)
            parts = [self._encode(line, *part) for part in pairwise(ends)]
            units.append([ids for ids, _ in parts])
            in_line = [span for _, spans in parts for span in spans]
            offsets.append(_offsets(unit.text, line, in_line, skipped=lettered))
        streams = [sentence for unit in units for sentence in unit]
        if not by_sentence:
            streams = [[token for stream in streams for token in stream]]
        size = self._window if document.is_conversation else self._prose_window
        windows = [each for stream in streams for each in _windows(stream, self._start, size - 1)]
        sentences = [list(map(len, unit)) for unit in units]
        return Tokens(windows, sentences, np.array(speakers), offsets, by_sentence)

    def _encode(self, line: str, start: int, end: int) -> tuple[list[int], list[Span]]:
        """Return the ids of a part of the line, with an end token, and their spans in the line."""
        # SentencePiece drops these, and at the start that would shift every offset.
        part = "".join(dropwhile(_is_invisible, line[start:end]))
        start = end - len(part)
        encoded = self._tokenizer.encode(part, add_special_tokens=False)
        ids = [*(self._as_text.get(id, id) for id in encoded.ids), self._end]
        return ids, [*((start + a, start + b) for a, b in encoded.offsets), (0, 0)]


def relations(targets: Integers, candidates: Integers, speakers: Integers) -> Integers:
    """Return each pair's relation index: its distance, and whether the speaker is the same.

    Positions count from 0.
    """
    distance = (targets - candidates).clip(-_FARTHEST_LATER, _FARTHEST_EARLIER) + _FARTHEST_LATER
    rows: Integers = 2 * distance + (speakers[targets] == speakers[candidates])
    return rows


def span_distances(turns_later: list[int]) -> Integers:
    """Return the span head's embedding index for each distance from cause to target."""
    return np.array([min(max(later, -1), _FARTHEST_FOR_SPANS) + 1 for later in turns_later])


def span_rule(manifest: Manifest) -> Callable[[NDArray[np.float32], Integers], Span]:
    """Return the model's way from the span head's scores to a span."""
    return overlapping_span if manifest.spans_by_overlap else likeliest_span


def likeliest_span(edges: NDArray[np.float32], offsets: Integers) -> Span:
    """Return the character span with the best sum of start and end scores, its start first."""
    last = int((np.maximum.accumulate(edges[:, 0]) + edges[:, 1]).argmax())
    return int(offsets[edges[: last + 1, 0].argmax(), 0]), int(offsets[last, 1])


def overlapping_span(edges: NDArray[np.float32], offsets: Integers) -> Span:
    """Return the character span with about the best expected token F1 against the true one.

    Where the head hesitates between two parts of a text, this covers both.
    """
    worded = offsets[:, 1] > 0
    edges, offsets = edges[worded].astype(np.float64), offsets[worded]
    first, last = np.exp(edges - edges.max(0)).T
    started, unended = first.cumsum(), last[::-1].cumsum()[::-1]
    inside = started * unended / (started @ last)  # each token's probability of being in the span
    # Dinkelbach's method: the best ratio is found as a few best sums, each in linear time.
    start, end, ratio = 0, len(inside), 0.0
    while (better := inside[start:end].sum() / (end - start + inside.sum())) > ratio:
        ratio, span = better, (int(offsets[start, 0]), int(offsets[end - 1, 1]))
        sums = np.concatenate([[0], (inside - ratio).cumsum()])
        end = int((sums - np.minimum.accumulate(sums)).argmax())
        start = int(sums[:end].argmin())
    return span


def _offsets(text: str, line: str, in_line: list[Span], skipped: int) -> Integers:
    """Return where each token's letters stand in the text, or (0, 0) if it has none.

    `line` has the same letters as the text, after `skipped` letters that name the speaker.
    """
    letters, places = Letters.of(text), Letters.of(line).places[skipped:]
    ranges = ((bisect_left(places, start), bisect_left(places, end)) for start, end in in_line)
    return np.array([letters.span(a, b) if a < b else (0, 0) for a, b in ranges])


def _sentences(text: str) -> list[str]:
    """Return the sentences as typed. A line break ends one, unless the line seems to be wrapped."""
    passages: list[list[str]] = []
    for above, line in pairwise(["", *text.splitlines()]):
        if len(above) >= _WRAPPED_FROM and line.lstrip()[:1].islower():
            passages[-1].append(line)
        else:
            passages.append([line])
    typed = (_as_typed(" ".join(lines)) for lines in passages)
    return [
        passage[start:end]
        for passage in filter(None, typed)
        for start, end in pairwise([0, *(m.end() for m in _SENTENCE_END.finditer(passage)), None])
    ]


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Zs")


def _as_typed(text: str) -> str:
    """Undo the corpora's spacing (`I ' m late !`), so that they look like what users type."""
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES).split())
    return _SPACE_BEFORE_PUNCTUATION.sub("", _SPLIT_CONTRACTION.sub("'", text))


def _bare(text: str) -> str:
    """Remove clause punctuation, and the spaces between Chinese words.

    The prose corpora were cut at their punctuation and lost it. The Chinese one spaces its words.
    """
    text = _as_typed(text)
    if _HAN.search(text):
        return _SPACE_BESIDE_HAN.sub("", _PUNCTUATION.sub(" ", text).strip())
    return _as_typed(_CLAUSE_PUNCTUATION.sub(" ", text))


def _windows(stream: list[int], start_token: int, size: int) -> list[TokenWindow]:
    """Split the tokens into overlapping windows, so that each token's state comes from just one.

    A token has a quarter of a window of context before it, and an eighth after.
    """
    windows, done = [], 0
    while done < len(stream):
        first = max(0, min(done - size // 4, len(stream) - size))
        end = len(stream) if first + size >= len(stream) else first + size - size // 8
        ids = np.array([start_token, *stream[first : first + size]])
        windows.append(TokenWindow(ids, keep=slice(1 + done - first, 1 + end - first)))
        done = end
    return windows
