"""English and Chinese prose, cut into clauses at punctuation as the corpora are."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import sentencex  # type: ignore[import-untyped]

from ecpe.readers.reading import TOO_LONG, Reading, Turn
from ecpe.schema import MAX_UNIT_CHARACTERS, Document

Span = tuple[int, int]

_HAN = "\u3400-\u9fff\uf900-\ufaff"
_CLOSERS = r"\"'”’»」』）)\]】》"
_LINE = re.compile(r"\S[^\r\n]*")
_WIDE = re.compile(f"[{_HAN}]")
_CHINESE_STOP = re.compile(
    rf"(?:[，；。！？]|：(?!\d)|……|(?<=[{_HAN}])[,;!?.](?![A-Za-z]))[，；。！？!?….]*[”’」』）】》]*"
)
_PAUSE = re.compile(rf"[,;:][{_CLOSERS}]{{0,3}}(?=\s)|—+|\s(?:–|--?)(?=\s)")
_AFTER_STOP = re.compile(rf"[{_CLOSERS}]{{1,3}}(?!\w)|")
_WORD = re.compile(rf"[{_HAN}]|\w+(?:['’.,-]\w+)*")
# sentencex keeps a quotation whole, though it may hold both an emotion and its cause.
_UNQUOTED = str.maketrans(dict.fromkeys('"“”«»', " "))
_WRAPPED_FROM = 50  # columns


def read_prose(text: str, reading: Reading, id: str | None = None) -> Document:
    reading.note("prose, cut into clauses")
    spans = _clauses(text, reading)
    return reading.document((Turn("", None, text[a:b], offsets=(a, b)) for a, b in spans), id)


def _clauses(text: str, reading: Reading) -> Iterator[Span]:
    for paragraph in _paragraphs(text):
        spans = (
            clause
            for stretch in _cut(paragraph, _ends(_CHINESE_STOP, text, paragraph))
            for sentence in _cut(stretch, _sentence_ends(text, stretch))
            for clause in _cut(sentence, _pauses(text, sentence))
        )
        start = paragraph[0]
        for _, end in spans:
            if end - start > MAX_UNIT_CHARACTERS:
                raise reading.error(TOO_LONG, f"character {start + 1:,}")
            if _WORD.search(text, start, end) or end == paragraph[1]:
                if clause := text[start:end].strip():
                    yield (first := text.index(clause, start)), first + len(clause)
                start = end


def _paragraphs(text: str) -> Iterator[Span]:
    """A line break ends one, unless the text was wrapped there."""
    start, before = 0, None
    for line in _LINE.finditer(text):
        if before and not _wraps(before[0], text[before.end() : line.start()], line[0]):
            yield start, before.end()
            start = line.start()
        start, before = start if before else line.start(), line
    if before:
        yield start, before.end()


def _wraps(line: str, gap: str, following: str) -> bool:
    columns = len(line) + len(_WIDE.findall(line[:_WRAPPED_FROM]))
    no_blank_line = max(gap.count("\n"), gap.count("\r")) == 1
    return no_blank_line and (following[0].islower() or columns >= _WRAPPED_FROM)


def _cut(span: Span, ends: Iterator[int]) -> Iterator[Span]:
    return ((a, b) for a, b in pairwise(chain(span[:1], ends, span[1:])) if a < b)


def _ends(pattern: re.Pattern[str], text: str, span: Span) -> Iterator[int]:
    return (match.end() for match in pattern.finditer(text, *span))


def _sentence_ends(text: str, span: Span) -> Iterator[int]:
    """A stretch at a time, for sentencex slows down on a long text that is not ASCII."""
    start, end = span
    while start < end:
        stretch = text[start : min(end, start + MAX_UNIT_CHARACTERS + 1)].translate(_UNQUOTED)
        ends = []
        for sentence in sentencex.get_sentence_boundaries("en", stretch)[:-1]:
            stop = start + len(stretch[: sentence["end_index"]].rstrip())
            ends.append(next(_ends(_AFTER_STOP, text, (stop, end))))
        yield from ends
        if not ends or start + len(stretch) == end or ends[-1] <= start:
            return
        start = ends[-1]


def _pauses(text: str, sentence: Span) -> Iterator[int]:
    """A lone word, such as `Sadly,` or one of a list, stays with its neighbour."""
    start, end = sentence
    for pause in _ends(_PAUSE, text, (start, min(end, start + 10 * MAX_UNIT_CHARACTERS))):
        if _has_two_words(text, start, pause) and _has_two_words(text, pause, end):
            yield (start := pause)


def _has_two_words(text: str, start: int, end: int) -> bool:
    first = _WORD.search(text, start, end)
    return bool(first and _WORD.search(text, first.end(), end))
