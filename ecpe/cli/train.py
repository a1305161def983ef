"""`ecpe train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ecpe.cli.messages import advise, say
from ecpe.cli.options import DataDir, Fold
from ecpe.cli.progress import track
from ecpe.errors import InputError, needs_extra
from ecpe.manifest import FILE_NAME
from ecpe.training.data import gather
from ecpe.training.recipe import Recipe


def train(
    method: Annotated[Literal["cascade"], typer.Argument(help="The method to train.")],
    sources: Annotated[list[str], typer.Argument(help="Corpora and labelled JSONL files.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    data_dir: DataDir = None,
    fold: Fold = 1,
    base: Annotated[str, typer.Option(help="A BERT or RoBERTa: hub id or folder.")] = Recipe.base,
    layers: Annotated[int, typer.Option(min=1, help="Top layers to adapt.")] = Recipe.layers,
    rank: Annotated[int, typer.Option(min=1, help="Of the LoRA adapter.")] = Recipe.rank,
    epochs: Annotated[int, typer.Option(min=1)] = Recipe.epochs,
    batch_size: Annotated[int, typer.Option(min=1, help="In documents.")] = Recipe.batch_size,
    learning_rate: Annotated[float, typer.Option(min=0)] = Recipe.learning_rate,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = Recipe.seed,
    bf16: Annotated[
        bool, typer.Option("--bf16", help="Faster on a CPU with bfloat16 instructions.")
    ] = False,
) -> None:
    """Train a model folder, choosing its epoch and threshold on dev. Run again to resume."""
    data = gather(sources, data_dir, fold)
    with needs_extra("local", "Training"):
        from ecpe.training.cascade import CascadeTrainer
        from ecpe.training.checkpoint import FILE_NAME as CHECKPOINT
    if (output / FILE_NAME).exists() and not (output / CHECKPOINT).exists():
        raise InputError(
            f"{output} holds a finished model. Remove it, or choose another -o folder."
        )
    for source, counts in data.counts.items():
        say(
            f"{source}: {counts['documents']:,} documents for training and "
            f"{counts['dev_documents']:,} for dev; {counts['dropped_as_held_out']:,} left out "
            "because they also stand in dev or test."
        )
    recipe = Recipe(base, layers, rank, epochs, batch_size, learning_rate, seed, bf16)
    try:
        manifest = CascadeTrainer(data, recipe, output).train(track, say)
    except KeyboardInterrupt as stop:
        advise(stop, "The same command resumes from the last checkpoint.")
        raise
    epoch = manifest.training["chosen_epoch"]
    say(f"Kept epoch {epoch}, with threshold {manifest.threshold:.2f}. Use it: --model hf:{output}")
