"""A target's emotion and causes: the answer that `gen` gives for all units and `sel` for one."""

from collections.abc import Iterable, Iterator

from pydantic import field_validator

from ecpe.graphs.context import Context, Output
from ecpe.graphs.grounding import is_emotion, within_scope
from ecpe.graphs.replies import Item, Number
from ecpe.prompts.demos import Demonstration
from ecpe.schema import NEUTRAL, Document, Pair

_SYNONYMS = {"joy": "happiness", "happiness": "joy"}


class Selection(Item):
    utterance_id: Number
    emotion: str
    cause_ids: list[Number]

    @field_validator("cause_ids", mode="before")
    @classmethod
    def _listed(cls, causes: object) -> object:
        if isinstance(causes, str):
            return [cause for cause in causes.split(",") if cause.strip()]
        return [] if causes is None else [causes] if isinstance(causes, int) else causes


def as_output(
    selections: Iterable[Selection], document: Document, context: Context, step: str
) -> Output:
    pairs, emotions = [], {}
    for selection in selections:
        target, label = selection.utterance_id, selection.emotion.casefold()
        emotions[target] = label = label if is_emotion(label) else NEUTRAL
        pairs += [
            Pair(emotion_unit=target, cause_unit=j, emotion=label) for j in selection.cause_ids
        ]
    return {"pairs": within_scope(pairs, document, context, step), "emotions": emotions}


def worked_selections(demo: Demonstration, context: Context) -> Iterator[Selection]:
    """The right answer for each unit of a demonstration, in this run's scope and labels."""
    felt = {emotion.unit: emotion for emotion in demo.emotions}
    for target, candidates in context.scope.candidates(demo).items():
        label, causes = (
            (felt[target].label, felt[target].causes) if target in felt else (NEUTRAL, [])
        )
        if label not in context.labels and _SYNONYMS.get(label) in context.labels:
            label = _SYNONYMS[label]
        in_scope = sorted(cause for cause in causes if cause in candidates)
        yield Selection(utterance_id=target, emotion=label, cause_ids=in_scope)


def shown_selections(context: Context) -> Iterator[tuple[Demonstration, Selection]]:
    """One target from each demonstration: with causes and without them, by turns."""
    for k, demo in enumerate(context.demonstrations):
        selections = list(worked_selections(demo, context))
        yield demo, max(reversed(selections), key=lambda s: bool(s.cause_ids) == (k % 2 == 0))
