"""The methods by name. A method's module is imported only when it runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ecpe.errors import InputError

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

    from ecpe.graphs.context import Context, PlannedCall
    from ecpe.schema import Document


@dataclass(frozen=True)
class Method:
    name: str
    module: str
    calls: str
    summary: str
    needs_language_model: bool = True
    writes: bool = False  # its model writes its answer, so it can be sampled and voted on

    @property
    def graph(self) -> "CompiledStateGraph[Any, Context, Any, Any]":
        return import_module(f"ecpe.graphs.{self.module}").graph  # type: ignore[no-any-return]

    def plan(self, document: "Document", context: "Context") -> Iterator["PlannedCall"]:
        """The most calls that a document can need, if every reply is readable."""
        yield from import_module(f"ecpe.graphs.{self.module}").plan(document, context)


METHODS = {
    method.name: method
    for method in (
        Method(
            "cascade",
            "cascade",
            "none (embedded), or 1 a unit + 1 a candidate",
            "Emotions first, then their causes",
            needs_language_model=False,
        ),
        Method("decc", "decc", "up to 4", "Recognise, locate, analyse, summarise", writes=True),
        Method("naive", "naive", "1", "DECC's one-prompt baseline", writes=True),
        Method("gen", "gen", "1", "Write every unit's emotion and causes", writes=True),
        Method("sel", "sel", "1 a unit", "Select one target's causes", writes=True),
        Method("jud", "jud", "1 a candidate", "Judge each pair, yes or no"),
        Method(
            "jud-retriever",
            "jud_retriever",
            "1 a candidate + 1 a unit",
            "jud, then a second look at each best rejected candidate",
        ),
        Method(
            "slsn",
            "slsn",
            "none",
            "A network that searches from the emotions and from the causes",
            needs_language_model=False,
        ),
        Method(
            "self",
            "self_pairs",
            "none",
            "Position baseline: each unit is its own cause",
            needs_language_model=False,
        ),
    )
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose one of {', '.join(METHODS)}.")
    return METHODS[name]
