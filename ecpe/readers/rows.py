"""One message a row, gathered into conversations however the rows are interleaved."""

import json
import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ecpe.readers.columns import Columns, is_none, key_of, listed
from ecpe.readers.layout import Layout
from ecpe.readers.ordering import in_order
from ecpe.readers.plain import read_plain
from ecpe.readers.reading import TOO_LONG, TOO_MANY, Reading, Turn
from ecpe.readers.scratch import scratch
from ecpe.schema import MAX_UNIT_CHARACTERS, MAX_UNITS, Document

_SCHEMA = "CREATE TABLE rows (id TEXT, turn TEXT)"
_PARTS_OF_A_WHOLE = ("utterance", "clause", "sentence", "line", "message", "句子", "子句", "台词")
_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")  # as pandas writes a column that has gaps
_MOST_COUNTED = 1000
_NEARLY_ALL = 0.9


class Rows:
    def __init__(self, database: sqlite3.Connection, reading: Reading) -> None:
        self._database, self._reading = database, reading
        self._columns: Columns | None = None
        self._sizes: Counter[str] = Counter()
        self._count = 0
        self._id = ""
        self._unnumbered = ""  # the place of the first row with no id
        self._speakers = self._is_one_text = False

    def add(self, turn: Turn, id: str, columns: Columns) -> None:
        if self._columns is None:
            self._columns = columns
            # As against reviews or answers, each a text of its own.
            named_so = key_of(columns.names[columns.texts[0]]) in _PARTS_OF_A_WHOLE
            self._is_one_text = named_so or is_none(self._reading.layout.id_column)
        self._count += 1
        self._speakers |= bool(turn.speaker)
        if self._columns.id is not None and not id:  # merged cells, or an id that is typed once
            self._unnumbered = self._unnumbered or turn.place
        self._id = _WHOLE_NUMBER.sub(r"\1", unicodedata.normalize("NFC", id)) or self._id
        # Only to refuse early, so it need not remember every conversation.
        if len(self._sizes) > _MOST_COUNTED:
            self._sizes.clear()
        self._sizes[self._id] += bool(self._id or turn.speaker or self._is_one_text)
        if self._sizes[self._id] > MAX_UNITS:
            remedy = "" if self._id else " If these are many conversations, give --id-column."
            raise self._reading.error(TOO_MANY + remedy, turn.place)
        if turn.speaker and len(turn.text) > MAX_UNIT_CHARACTERS:
            raise self._reading.error(TOO_LONG, turn.place)
        row = json.dumps(self._id), json.dumps(turn)  # escaped: JSON can hold half a character
        self._database.execute("INSERT INTO rows VALUES (?, ?)", row)

    def documents(self) -> Iterator[Document]:
        if not (columns := self._columns):
            return
        reading = self._reading
        self._database.execute("CREATE INDEX by_id ON rows (id)")
        [(ids,)] = self._database.execute("SELECT COUNT(DISTINCT id) FROM rows")
        if (
            columns.id_may_number_rows
            and self._speakers
            and ids > max(1, _NEARLY_ALL * self._count)
        ):
            columns = columns._replace(id=None)
        reading.note(columns.describe())
        if not self._speakers and not is_none(reading.layout.speaker_column):
            doubt = f"no speakers were found among {listed(columns.names)}"
            reading.warn(f"{doubt}. Give --speaker-column with a name, or none.")
        if columns.id is not None:
            if self._unnumbered:
                reading.warn("a row with no id takes that of any row above it.", self._unnumbered)
            for (id,) in self._database.execute(
                "SELECT id FROM rows GROUP BY id ORDER BY MIN(rowid)"
            ):
                yield self._document(json.loads(id) or reading.id, "WHERE id = ?", id)
        elif self._speakers or self._is_one_text or self._count == 1:
            yield self._document(reading.id, "")
        else:
            for n in range(1, self._count + 1):
                yield self._document(f"{reading.id}:{n}", "WHERE rowid = ?", n)

    def _document(self, id: str, where: str, *values: object) -> Document:
        query = f"SELECT turn FROM rows {where} ORDER BY rowid LIMIT {MAX_UNITS + 1}"
        turns = [Turn(*json.loads(turn)) for (turn,) in self._database.execute(query, values)]
        if len(turns) > 1 or self._speakers:
            return self._reading.document(in_order(turns, self._reading), id)
        # A whole review or transcript in one cell.
        name = f"{self._reading.name}, {turns[0].place}"
        cell = replace(self._reading, name=name, id=id, layout=Layout())
        return read_plain(turns[0].text, None, cell)


@contextmanager
def gathering(reading: Reading) -> Iterator[Rows]:
    with scratch(_SCHEMA) as database:
        yield Rows(database, reading)
