"""The flags that several commands share, made from the fields of `Settings`."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from ecpe.runs.config import settings_from
from ecpe.runs.settings import Settings

Command = Callable[..., None]

DataDir = Annotated[
    Path | None, typer.Option(help="The folder that holds a sub-folder for each corpus.")
]
Fold = Annotated[int, typer.Option(min=1, max=10, help="Of a ten-fold corpus.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Estimate the calls and tokens, and call nothing.")
]

_TYPED_AS_TEXT = ("model", "retriever", "labels")


def with_settings(
    panels: Collection[str] = ("Method", "Model", "Run"),
) -> Callable[[Command], Command]:
    """Give a command the settings of those help panels as flags, and pass them as `settings`."""
    fields = {name: f for name, f in Settings.model_fields.items() if f.title in panels}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in fields}
            command(settings=settings_from(flags), **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        parameters = own + [_flag(name) for name in fields]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    kind: Any = str if name in _TYPED_AS_TEXT else field.annotation
    default = "" if field.default is None or kind is bool else f" Default: {field.default:g}."
    option = typer.Option(help=f"{field.description}{default}", rich_help_panel=field.title)
    # None stands for "not given", so that ecpe.toml can speak.
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
