"""CSV and TSV, whatever they are separated by."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

from ecpe.readers.decoding import lines
from ecpe.readers.layout import Layout
from ecpe.readers.reading import Reading
from ecpe.readers.table import TOP_ROWS, Header, Row, filled, header_of, read_table
from ecpe.schema import Document

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_HEAD_CHARACTERS = 2**17 - 1  # within the csv module's own limit on a cell
_LONGEST_LINE = 2**22


def is_table(head: str, layout: Layout) -> bool:
    """For a file whose name does not say: a known header, and rows of its width under it."""
    _, (columns, body), top = _best_split(head, layout)
    widths = [len(row.cells) == len(columns.names) for row in top[body:]]
    known = columns.evidence > 1 or (
        columns.texts and layout.text_column and len(columns.names) > 1
    )
    return bool(known) and 2 * sum(widths) >= len(widths)


def read_delimited(text: TextIO, reading: Reading) -> Iterator[Document]:
    head = next(lines(text, reading.name), "") and _head(text)
    separator, header, _ = _best_split(head, reading.layout)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    # Many programs write tabs with no quoting, so that a text may open with a quotation mark.
    quoted = separator != "\t" or _quotes_match(text, reading)
    reading.note(f"a table separated by {_SEPARATORS[separator]}")
    width = len(header.columns.names) if header.columns.texts else None
    rows = _rows(_lines(text, reading), separator, quoted, width, reading)
    return read_table(filled(rows), reading)


def _head(text: TextIO) -> str:
    text.seek(0)
    return text.read(_HEAD_CHARACTERS)


def _best_split(head: str, layout: Layout) -> tuple[str, Header, list[Row]]:
    def split(separator: str) -> tuple[str, Header, list[Row]]:
        top_lines = head[:_HEAD_CHARACTERS].replace("\r", "\n").split("\n")
        reader = csv.reader(top_lines, delimiter=separator, skipinitialspace=True)
        top = list(islice(filled(("", cells) for cells in reader), TOP_ROWS)) or [Row("", [""])]
        return separator, header_of(top, layout), top

    def fit(found: tuple[str, Header, list[Row]]) -> tuple[int, int, int]:
        _, (columns, body), top = found
        even = sum(len(row.cells) == len(columns.names) > 1 for row in top[body:])
        return columns.evidence, even, len(columns.names)

    return max(map(split, _SEPARATORS), key=fit)


def _lines(text: TextIO, reading: Reading) -> Iterator[str]:
    for number, line in enumerate(lines(text, reading.name), 1):
        if len(line) > _LONGEST_LINE:
            raise reading.error(_too_long(), f"line {number}")
        yield line.rstrip("\r\n").rstrip(" ") + "\n"


def _quotes_match(text: TextIO, reading: Reading) -> bool:
    try:
        deque(csv.reader(_lines(text, reading), "excel-tab", skipinitialspace=True, strict=True), 0)
    except csv.Error:
        return False
    return True


def _rows(
    source: Iterable[str], separator: str, quoted: bool, width: int | None, reading: Reading
) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(
        source,
        delimiter=separator,
        quotechar='"' if quoted else None,
        skipinitialspace=True,
        strict=True,
    )
    place, past_title = "line 1", False
    try:
        for cells in reader:
            past_title |= len(cells) == width
            if past_title and width and any(cell.strip() for cell in cells[width:]):
                raise reading.error(
                    f"{len(cells)} cells, but the header has {width}. "
                    f"Put quotation marks around a text that holds {_SEPARATORS[separator]}.",
                    place,
                )
            yield place, cells
            place = f"line {reader.line_num + 1}"
    except csv.Error as error:
        unmatched = 'a quotation mark is unmatched. Close it, and double one inside a text: "".'
        raise reading.error(_too_long() if "limit" in str(error) else unmatched, place) from error


def _too_long() -> str:
    return f"over the limit of {_LONGEST_LINE:,} characters a row. Is a quotation mark unmatched?"
