"""Judgement: one yes-or-no question for each target and candidate."""

from collections.abc import Iterable, Iterator

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from ecpe.backends.gateway import Gateway
from ecpe.backends.protocol import Choice, Message, Question
from ecpe.graphs.asking import NO, YES, chance_of_yes, choose
from ecpe.graphs.context import Context, Input, Output, PlannedCall
from ecpe.graphs.selections import shown_selections
from ecpe.schema import Document, Key, Pair

_ASKED = "jud/question", "jud/lead"


class State(Input, Output, total=False):
    verdicts: dict[Key, Choice]


async def judge(state: State, runtime: Runtime[Context]) -> dict[str, dict[Key, Choice]]:
    document, context = state["document"], runtime.context
    keys = in_scope(document, context)
    return {"verdicts": await verdicts_on(keys, document, context, "judge", context.model)}


async def decide(state: State, runtime: Runtime[Context]) -> Output:
    verdicts = state["verdicts"]
    scored = [scored_pair(key, verdict) for key, verdict in verdicts.items()]
    pairs = [pair for pair in scored if accepts(verdicts[pair.key], runtime.context.threshold)]
    return {"pairs": pairs, "candidates": scored}


builder = StateGraph(State, input_schema=Input, output_schema=Output, context_schema=Context)
builder.add_sequence([judge, decide])
builder.add_edge(START, "judge")
graph = builder.compile(name="jud")


def plan(document: Document, context: Context) -> Iterator[PlannedCall]:
    for question in questions(in_scope(document, context), document, context):
        yield PlannedCall(question.messages, 2)


def in_scope(document: Document, context: Context) -> list[Key]:
    return [(i, j) for i, candidates in context.candidates(document).items() for j in candidates]


def questions(keys: Iterable[Key], document: Document, context: Context) -> Iterator[Question]:
    page = context.page(document)
    opening: list[Message] = [page.system("jud/system")]
    for demo, shown in shown_selections(context):
        target = shown.utterance_id
        candidate = next(iter(shown.cause_ids), target)
        answer = YES if shown.cause_ids else NO
        opening += context.page(demo).answered(*_ASKED, answer, target=target, candidate=candidate)
    for i, j in keys:
        yield Question([*opening, *page.asking(*_ASKED, target=i, candidate=j)], (YES, NO))


async def verdicts_on(
    keys: list[Key], document: Document, context: Context, step: str, model: Gateway | None
) -> dict[Key, Choice]:
    asked = list(questions(keys, document, context))
    choices = await choose(context, context.page(document), step, asked, model)
    return dict(zip(keys, choices, strict=True))


def scored_pair(key: Key, verdict: Choice) -> Pair:
    return Pair(emotion_unit=key[0], cause_unit=key[1], score=chance_of_yes(verdict))


def accepts(verdict: Choice, threshold: float) -> bool:
    score = chance_of_yes(verdict)
    return verdict.answer == YES if score is None else score > threshold
