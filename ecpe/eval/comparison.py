"""Runs on the same documents, each against the first."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ecpe.errors import InputError
from ecpe.eval import metrics
from ecpe.eval.attempts import Attempt
from ecpe.eval.bootstrap import interval, p_value, resampled_f1
from ecpe.eval.metrics import Array, PairCounts, as_array, percent
from ecpe.eval.saved import SavedRun
from ecpe.eval.scoring import scored_rows
from ecpe.report.tables import Listing, Row, Section, Table
from ecpe.schema import Key

_FEWEST_CHANGED = 6  # with fewer, even changes that all point one way are likely by chance
_PLUMBING = {"concurrency", "requests_per_minute", "max_calls", "retries", "timeout", "cache"}
_PLUMBING |= {"api_key_env", "model_requests", "retriever_requests"}


def aligned(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """The runs, with their documents in the first one's order."""
    first = runs[0]
    return [first, *(replace(run, attempts=_in_order_of(first, run)) for run in runs[1:])]


def overview(runs: Sequence[SavedRun]) -> Table:
    rows = scored_rows("run", {run.name: _pairs(run) for run in runs})
    return Table(
        "runs",
        f"Pairs on {runs[0].about.data}",
        [
            {**row, "failed": sum(attempt.failed for attempt in run.attempts)}
            for row, run in zip(rows, runs, strict=True)
        ],
        f"Documents: {len(runs[0].attempts):,}.",
        hidden=("gold", "predicted", "correct"),
    )


def comparison_sections(runs: Sequence[SavedRun], most_documents: int | None) -> list[Section]:
    first, *others = runs
    changes = {run.name: list(_changes(first, run)) for run in others}
    listed = [row for rows in changes.values() for row in _largest(rows, most_documents)]
    cut = len(listed) < sum(map(len, changes.values()))
    return [
        overview(runs),
        Table(
            "differences",
            f"Pair F1 against {first.name}",
            list(_differences(runs, changes)),
            "A paired bootstrap over documents. It does not cover the noise of sampling or of "
            "training, nor trying many prompts on one sample.",
        ),
        cost(runs),
        Table("settings", "Settings that differ", list(_settings(runs))),
        Listing("prompts_diff", "Prompts", "".join(d for run in others for d in _diff(first, run))),
        Table(
            "changed_documents",
            "Documents fixed and broken",
            listed,
            "Pairs are emotion-cause; + was added and - removed."
            + " These are the largest changes: --all lists the rest." * cut,
            hidden=() if len(others) > 1 else ("run",),
        ),
    ]


def cost(runs: Sequence[SavedRun]) -> Table:
    rows: list[Row] = []
    first = runs[0].about
    for run in runs:
        total, cached = run.about.usage.total, run.about.usage.cached
        fresh = not (cached.calls or first.usage.cached.calls)
        rows.append(
            {
                "run": run.name,
                "calls": total.calls,
                "cached": cached.calls,
                "tokens_in": total.prompt_tokens,
                "tokens_out": total.completion_tokens,
                "seconds": run.about.seconds,
                "in_ratio": _ratio(total.prompt_tokens, first.usage.total.prompt_tokens),
                "out_ratio": _ratio(total.completion_tokens, first.usage.total.completion_tokens),
                "time_ratio": _ratio(run.about.seconds, first.seconds) if fresh else None,
            }
        )
    note = "Tokens include cached calls, and seconds do not. Ratios are to the first run."
    return Table("cost", "Cost (Table 8)", rows, note)


def recovery(runs: Sequence[SavedRun]) -> Table:
    first, *others = runs
    before = PairCounts.of(first.attempts)
    rows: list[Row] = []
    for run in others:
        after, new = PairCounts.of(run.attempts), PairCounts()
        for old, attempt in zip(first.attempts, run.attempts, strict=True):
            new.add(old.gold - old.predicted, attempt.predicted - old.predicted)
        rows.append(
            {
                "run": run.name,
                "omitted": new.gold,
                "added": new.predicted,
                "recovered": new.correct,
                "ror": percent(new.correct, new.gold),
                "correct_additions": percent(new.correct, new.predicted),
                "precision_change": after.precision - before.precision,
                "recall_change": after.recall - before.recall,
            }
        )
    note = "ROR: the share of the first run's omissions that this one finds."
    return Table("recovery", f"What each adds to {first.name} (Appendix C, Table 7)", rows, note)


def _in_order_of(first: SavedRun, run: SavedRun) -> list[Attempt]:
    waiting = defaultdict(list)
    for attempt in reversed(run.attempts):
        waiting[attempt.example.document, attempt.gold].append(attempt)
    keys = [(attempt.example.document, attempt.gold) for attempt in first.attempts]
    ours, theirs = Counter(keys), Counter({key: len(found) for key, found in waiting.items()})
    if ours == theirs:
        return [waiting[key].pop() for key in keys]
    odd = next(iter((ours - theirs) + (theirs - ours)))[0].id
    in_both = all(any(document.id == odd for document, _ in side) for side in (ours, theirs))
    raise InputError(
        f"These runs are on different documents: {first.name} has {len(keys):,} from "
        f"{first.about.data}, and {run.name} has {len(run.attempts):,} from {run.about.data}. "
        f"Document {odd!r} {'differs in its text or labels' if in_both else 'is in only one'}. "
        "Evaluate both with the same corpus, --split, --fold and --limit."
    )


def _pairs(run: SavedRun) -> Array:
    return as_array(map(metrics.pairs, run.attempts))


def _differences(runs: Sequence[SavedRun], changes: dict[str, list[Row]]) -> Iterator[Row]:
    reference, *resampled = resampled_f1([_pairs(run) for run in runs])
    for run, f1s in zip(runs[1:], resampled, strict=True):
        difference = PairCounts.of(run.attempts).f1 - PairCounts.of(runs[0].attempts).f1
        p, changed = p_value(f1s - reference), Counter(row["change"] for row in changes[run.name])
        verdict = "better" if difference > 0 else "worse"
        if p >= 0.05 or changed.total() < _FEWEST_CHANGED:
            verdict = "may be noise" if changed else "same pairs"
        yield {
            "run": run.name,
            "difference": difference,
            "interval": interval(f1s - reference),
            "p": p,
            "verdict": verdict,
            "fixed": changed["fixed"],
            "broken": changed["broken"],
        }


def _changes(first: SavedRun, run: SavedRun) -> Iterator[Row]:
    """A document is fixed when it has fewer wrong and missed pairs, or no longer fails."""
    for old, new in zip(first.attempts, run.attempts, strict=True):
        if (old.failed, old.predicted) == (new.failed, new.predicted):
            continue
        before, after = ((each.failed, len(each.gold ^ each.predicted)) for each in (old, new))
        changed = sorted(old.predicted ^ new.predicted)
        right = [key for key in changed if (key in new.gold) == (key in new.predicted)]
        yield {
            "run": run.name,
            "document": new.result.id,
            "change": "fixed" if after < before else "broken" if after > before else "even",
            "errors_before": before[1],
            "errors_after": after[1],
            "for_better": _signed(right, new) + " (failed before)" * (old.failed > new.failed),
            "for_worse": _signed([key for key in changed if key not in right], new)
            + " (fails now)" * (new.failed > old.failed),
        }


def _signed(keys: list[Key], attempt: Attempt) -> str:
    return " ".join(f"{'+' if (i, j) in attempt.predicted else '-'}({i},{j})" for i, j in keys)


def _largest(rows: list[Row], most: int | None) -> Iterator[Row]:
    def size(row: Row) -> int:
        return abs(int(str(row["errors_before"])) - int(str(row["errors_after"])))

    for change in ("fixed", "broken", "even"):
        alike = sorted((row for row in rows if row["change"] == change), key=size, reverse=True)
        yield from alike[:most] if change != "even" or most is None else ()


def _settings(runs: Sequence[SavedRun]) -> Iterator[Row]:
    first, *others = ({**r.about.settings, "demos_hash": r.about.demos_hash} for r in runs)
    for run, settings in zip(runs[1:], others, strict=True):
        for name in first | settings:
            if name not in _PLUMBING and first.get(name) != settings.get(name):
                was, now = (
                    None if s.get(name) is None else str(s[name]) for s in (first, settings)
                )
                yield {"run": run.name, "setting": name, "was": was, "now": now}


def _diff(first: SavedRun, run: SavedRun) -> Iterator[str]:
    before, after = first.about.templates, run.about.templates
    for name in sorted(before.keys() & after.keys()):
        texts = (before[name].splitlines(), after[name].splitlines())
        names = (f"{first.name}: {name}", f"{run.name}: {name}")
        yield from (f"{line}\n" for line in difflib.unified_diff(*texts, *names, n=1, lineterm=""))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
