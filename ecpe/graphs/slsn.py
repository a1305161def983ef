"""SLSN: encode, search from the emotions and from the causes side by side, and merge."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from ecpe.errors import InputError
from ecpe.graphs.context import Context, Input, Output, PlannedCall
from ecpe.graphs.jud import in_scope
from ecpe.schema import Document, Key, Merge, Pair

if TYPE_CHECKING:
    from ecpe.networks.searcher import Searcher

# Above any threshold, the greater score gives the two sides' union; the lesser, their intersection.
MERGES: dict[Merge, Callable[[float, float], float]] = {
    "union": max,
    "intersection": min,
    "emotion": lambda emotion, cause: emotion,
    "cause": lambda emotion, cause: cause,
}


class State(Input, Output, total=False):
    encoded: Any
    from_emotions: dict[Key, float]
    from_causes: dict[Key, float]


async def encode(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    return {"encoded": await _searcher(runtime).encode(state["document"])}


async def search_from_emotions(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    return {"from_emotions": await _searcher(runtime).search("emotion", state["encoded"])}


async def search_from_causes(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    return {"from_causes": await _searcher(runtime).search("cause", state["encoded"])}


async def merge(state: State, runtime: Runtime[Context]) -> Output:
    context, ones, others = runtime.context, state["from_emotions"], state["from_causes"]
    scores = {
        key: MERGES[context.merge](ones[key], others[key])
        for key in in_scope(state["document"], context)
        if key in ones
    }
    scored = [Pair(emotion_unit=i, cause_unit=j, score=score) for (i, j), score in scores.items()]
    return {"pairs": [p for p in scored if scores[p.key] > context.threshold], "candidates": scored}


builder = StateGraph(State, input_schema=Input, output_schema=Output, context_schema=Context)
for node in (encode, search_from_emotions, search_from_causes, merge):
    builder.add_node(node)
builder.add_edge(START, "encode")
builder.add_edge("encode", "search_from_emotions")
builder.add_edge("encode", "search_from_causes")
builder.add_edge(["search_from_emotions", "search_from_causes"], "merge")
graph = builder.compile(name="slsn")


def plan(document: Document, context: Context) -> Iterator[PlannedCall]:
    yield from ()


def _searcher(runtime: Runtime[Context]) -> "Searcher":
    if runtime.context.searcher is None:
        raise InputError("slsn needs a folder from `ecpe train slsn`. Name it with --model.")
    return runtime.context.searcher
