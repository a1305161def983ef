"""`ecpe methods` and `ecpe graph`."""

from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from ecpe.graphs.registry import METHODS, method_named


def methods() -> None:
    """List the methods."""
    columns = (Column("Method", no_wrap=True), "What it does", "Calls a document")
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for method in METHODS.values():
        table.add_row(method.name, method.summary, method.calls)
    Console().print(table)


def graph(method: Annotated[str, typer.Argument(help="See `ecpe methods`.")]) -> None:
    """Draw a method's state machine, as Mermaid."""
    print(method_named(method).graph.get_graph().draw_mermaid())
