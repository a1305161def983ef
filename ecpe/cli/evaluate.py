"""`ecpe eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.console import Console

from ecpe.cli.messages import INCOMPLETE
from ecpe.cli.options import DataDir, DryRun, Fold, with_settings
from ecpe.eval import corpora
from ecpe.eval.corpora import CORPORA, Split
from ecpe.eval.metrics import PairCounts
from ecpe.report.terminal import scores_table
from ecpe.runs.settings import Settings
from ecpe.schema import NEUTRAL, Example, Result


@with_settings()
def evaluate(
    corpus: Annotated[str, typer.Argument(help=f"{', '.join(CORPORA)}, or a labelled JSONL file.")],
    split: Annotated[
        Literal["train", "dev", "val", "valid", "test"],
        typer.Option(help="val and valid are other names for dev."),
    ] = "test",
    fold: Fold = 1,
    data_dir: DataDir = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A sample of this many documents, the same each time.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A run folder to write.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    dry_run: DryRun = False,
    *,
    settings: Settings,
) -> None:
    """Score a method on a benchmark or on your labelled file, beside the `self` baseline."""
    part = Split.DEV if split.startswith("val") else Split(split)
    examples = corpora.load(corpus, part, data_dir, fold)
    labels = _labels(corpus, examples)
    examples = corpora.sample(examples, limit)
    documents = [example.document for example in examples]

    from ecpe.cli import running
    from ecpe.runs.folder import run_folder
    from ecpe.runs.session import Session

    if dry_run:
        return running.dry_run(documents, settings, as_json)
    session = Session(settings, labels)
    counts, baseline, gold = PairCounts(), PairCounts(), iter(examples)
    with run_folder(output, [Path(corpus)]) as folder:

        def take(result: Result) -> None:
            example = next(gold)
            counts.add(example.pairs, (pair.key for pair in result.pairs))
            baseline.add(example.pairs, ((unit.n, unit.n) for unit in result.units))
            if folder:
                folder.add(result)
                folder.add_gold(example)

        summary = running.run(session, documents, len(documents), take)
        data: dict[str, Any] = {
            "corpus": corpus,
            "split": part.value if corpus in CORPORA else None,
            "fold": fold if corpus in CORPORA and CORPORA[corpus].folded else None,
            "limit": limit,
        }
        scores = {**counts.as_dict(), **summary.as_dict(), "baseline": {"self": baseline.as_dict()}}
        if folder:
            folder.describe(session, **data, **scores)

    method = session.effective_settings()["method"]
    if as_json:
        print(json.dumps({**data, "method": method, **scores, "usage": asdict(session.usage)}))
    else:
        where = " ".join(filter(None, [corpus, data["fold"] and f"fold {fold}", data["split"]]))
        title = (
            f"{where}: {running.count(summary.documents, 'document')}, {summary.failed:,} failed"
        )
        rows = {method: counts.as_dict(), "self (baseline)": baseline.as_dict()}
        Console().print(scores_table(title, rows))
    if summary.failed:
        raise typer.Exit(INCOMPLETE)


def _labels(corpus: str, examples: list[Example]) -> tuple[str, ...] | None:
    if corpus in CORPORA:
        return (NEUTRAL, *CORPORA[corpus].labels)
    used = {label for example in examples for label in example.emotions if label} - {NEUTRAL}
    return (NEUTRAL, *sorted(used)) if used else None
