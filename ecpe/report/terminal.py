"""Results as tables. Users' text is never read as markup or as a control sequence."""

import re
from itertools import groupby

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ecpe.schema import Result, Unit

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text), style)


def pairs_table(result: Result) -> RenderableType:
    title = plain(result.id, "bold")
    if result.status == "failed":
        return title + plain(f": FAILED. {result.error}\n", "red")
    if not result.pairs:
        return title + Text(": no pairs\n")
    said = (Column(header, overflow="fold") for header in ("Emotion", "Felt in", "Caused by"))
    table = Table(*said, Column("Score", justify="right"), box=box.SIMPLE_HEAD, show_edge=False)
    for target, pairs in groupby(result.pairs, key=lambda pair: pair.emotion_unit):
        for k, pair in enumerate(pairs):
            cause = result.units[pair.cause_unit - 1]
            table.add_row(
                "" if k else plain(pair.emotion or "-", "cyan"),
                "" if k else quoted(result.units[target - 1]),
                Text(f"{target}. (itself)", "dim") if cause.n == target else quoted(cause),
                "-" if pair.score is None else f"{pair.score:.2f}",
            )
    return Group(title, table, "")


def quoted(unit: Unit) -> Text:
    who = f"{unit.speaker}: " if unit.speaker else ""
    return plain(" ".join(f"{unit.n}. {who}{unit.text}".split()))
