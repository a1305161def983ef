"""`ecpe read`."""

import re
from typing import TYPE_CHECKING

from ecpe.cli.inputs import Files, inputs_from, with_layout
from ecpe.cli.messages import say
from ecpe.readers.layout import Layout

if TYPE_CHECKING:
    from ecpe.readers.inputs import Account

# What JSON leaves as it is, but a terminal would act on.
_CONTROL = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@with_layout
def read(files: Files, *, layout: Layout) -> None:
    """Show how your files are understood: one JSON line a document. No model."""
    with inputs_from(files, layout) as inputs:
        for record in inputs.records():
            print(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", record))
        for account in inputs.accounts:
            say(_described(account))


def _described(account: "Account") -> str:
    reading = account.reading
    counts = {"document": account.documents, "unit": account.units}
    found = ", ".join(f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items())
    left_out = ", ".join(f"{what} ({n:,})" for what, n in reading.left_out.items())
    said = f"{reading.name}: {'; '.join(reading.read_as)}. {found}."
    return f"{said} Left out: {left_out}." if left_out else said
