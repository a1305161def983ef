"""`ecpe train --fold all`: a model and a test run for each fold, and their mean."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from ecpe.cli.messages import say
from ecpe.errors import InputError
from ecpe.eval.catalogue import CORPORA
from ecpe.eval.corpora import FOLDS
from ecpe.manifest import CHECKPOINT, FILE_NAME, Manifest
from ecpe.report.tables import Row, Table, show
from ecpe.runs.settings import Settings
from ecpe.training.recipe import Recipe

_MEASURES = ("precision", "recall", "f1")


def folds_named(text: str) -> list[int]:
    names = [name.strip().lstrip("0") for name in text.split(",")]
    if text != "all" and not set(names) <= set(map(str, FOLDS)):
        raise InputError(f"--fold is a number from 1 to 10, a list of them, or all; not {text!r}.")
    return list(FOLDS) if text == "all" else sorted(set(map(int, names)))


def cross_validate(
    fit: Callable[[int, Path], None],
    recipe: Recipe,
    sources: Sequence[str],
    folds: list[int],
    data_dir: Path | None,
    vectors: Path | None,
    limit: int | None,
    output: Path,
) -> None:
    """Tests on the first source. What an earlier command finished is not done again."""
    from ecpe.cli.trials import Trial

    if not (sources[0] in CORPORA and CORPORA[sources[0]].folded):
        raise InputError(f"{sources[0]} has no folds. Name a ten-fold corpus first.")
    if recipe.method in ("retriever", "spans"):
        raise InputError("The model that this starts from belongs to one fold. Give that --fold.")
    data = {"sources": list(sources), "limit": limit, "vectors": vectors and str(vectors)}
    _claim(output, data | asdict(recipe))
    runs = {}
    for fold in folds:
        model = output / f"fold{fold}"
        run = model / "test" / "run.json"
        if (model / CHECKPOINT).exists() or not (model / FILE_NAME).exists():
            run.unlink(missing_ok=True)
            fit(fold, model)
        if not run.exists():
            trial = Trial.load(sources[0], "test", str(fold), data_dir, None)
            settings = Settings(model=f"hf:{model}", vectors=vectors)
            trial.run(trial.session(settings, None), run.parent)
        runs[fold] = json.loads(run.read_bytes())
        epoch = Manifest.read(model).training["chosen_epoch"]
        say(f"Fold {fold}: test F1 {runs[fold]['f1']:.2f}, at epoch {epoch}.")
    rows: list[Row] = [
        {
            "fold": str(fold),
            **{name: float(run[name]) for name in _MEASURES},
            "failed": run["failed"],
        }
        for fold, run in runs.items()
    ]
    means = {name: fmean(run[name] for run in runs.values()) for name in _MEASURES}
    rows.append({"fold": "mean", **means, "failed": None})
    show([Table("folds", f"{recipe.method} on the test folds of {sources[0]}", rows)], "text")


def _claim(output: Path, settings: dict[str, object]) -> None:
    """So that no mean mixes folds that were trained differently."""
    path, text = output / "folds.json", json.dumps({"format_version": 1, **settings})
    if path.exists() and path.read_text("utf-8") != text:
        raise InputError(f"{output} holds folds with other settings. Choose another -o folder.")
    output.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
