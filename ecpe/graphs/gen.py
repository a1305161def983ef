"""Generation: one call writes the emotion and the causes of every unit."""

from collections.abc import Iterable, Iterator

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from ecpe.backends.protocol import Message
from ecpe.graphs.asking import ask
from ecpe.graphs.context import Context, Input, Output, PlannedCall, assistant
from ecpe.graphs.replies import ListForm
from ecpe.graphs.selections import Selection, as_output, worked_selections
from ecpe.schema import Document

SELECTIONS = ListForm("utterances", Selection)
_TOKENS_A_UNIT = 24


class State(Input, Output, total=False):
    selections: list[Selection]


async def generate(state: State, runtime: Runtime[Context]) -> dict[str, list[Selection]]:
    document, context = state["document"], runtime.context
    page, prompt = context.page(document), messages(document, context)
    limit = 64 + 2 * _TOKENS_A_UNIT * len(document.units)
    schema = SELECTIONS.schema(len(document.units))
    return {"selections": await ask(context, page, "gen", prompt, SELECTIONS.read, limit, schema)}


async def prune(state: State, runtime: Runtime[Context]) -> Output:
    return as_output(state["selections"], state["document"], runtime.context, "gen")


builder = StateGraph(State, input_schema=Input, output_schema=Output, context_schema=Context)
builder.add_sequence([generate, prune])
builder.add_edge(START, "generate")
graph = builder.compile(name="gen")


def plan(document: Document, context: Context) -> Iterator[PlannedCall]:
    yield PlannedCall(messages(document, context), _TOKENS_A_UNIT * len(document.units))


def messages(document: Document, context: Context) -> list[Message]:
    page = context.page(document)
    chat = [page.system("gen/system")]
    for demo in context.demonstrations:
        worked = answer(worked_selections(demo, context))
        chat += [context.page(demo).user("gen/question"), assistant(worked)]
    return [*chat, page.user("gen/question")]


def answer(selections: Iterable[Selection]) -> str:
    return SELECTIONS.write(list(selections), bare=True)
