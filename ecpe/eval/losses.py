"""The step of DECC at which each missed gold pair was lost, from the traces."""

from collections import Counter
from collections.abc import Iterator

from ecpe.eval.attempts import Attempt
from ecpe.eval.metrics import percent
from ecpe.eval.saved import SavedRun
from ecpe.report.tables import Row
from ecpe.schema import Event, Key

_ORDER = ("recognise", "locate", "analyse", "summarise", "vote", "any")
# These prune a second or a stray entry, and leave the unit's own branch as it was.
_HARMLESS = ("its unit is already a branch", "not one of the branches")


def losses(run: SavedRun) -> Iterator[Row]:
    if run.method != "decc":
        return
    without = run.about.settings.get("without")
    steps = [step for step in _ORDER[:4] if step != without]
    lost = Counter(
        _fate(key, attempt, trace, steps)
        for trace, attempt in zip(run.traces(), run.attempts, strict=True)
        for key in sorted(attempt.gold - attempt.predicted)
    )
    gold = left = sum(len(attempt.gold) for attempt in run.attempts)
    for (step, reason), pairs in sorted(lost.items(), key=lambda item: _ORDER.index(item[0][0])):
        left -= pairs
        yield {"step": step, "reason": reason, "lost": pairs, "recall_left": percent(left, gold)}


def _fate(key: Key, attempt: Attempt, trace: list[Event], steps: list[str]) -> tuple[str, str]:
    target, cause = key
    if attempt.failed:
        return "any", "the document failed"
    if any(pair.key == key for pair in attempt.result.candidates):
        return "vote", "too few samples found it"
    events = list(_about(target, trace))
    pruned = [
        event
        for event in events
        if event.detail.get("unit") == target and event.detail["reason"] not in _HARMLESS
    ]
    for event in pruned:
        if event.detail.get("cause") == cause:
            return event.step, event.detail["reason"]
    answers = (*attempt.result.pairs, *attempt.result.candidates)
    if any(p.emotion_unit == target for p in answers) or any(e.detail["cause"] for e in pruned):
        return steps[-1], "another cause was chosen"
    if pruned:
        return pruned[-1].step, pruned[-1].detail["reason"]
    if {event.step for event in events} == {"recognise"}:
        return "recognise", "no emotion was named"
    return "locate" if "locate" in steps else "analyse", "no emotion was placed in its unit"


def _about(target: int, trace: list[Event]) -> Iterator[Event]:
    """The events of the windows that answer for a target."""
    first = last = target
    for event in trace:
        if event.kind == "window":
            first, last = event.detail["targets"]
        elif first <= target <= last:
            yield event
