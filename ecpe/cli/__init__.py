"""The `ecpe` command. Heavy imports wait inside the commands, so that `--help` is quick."""

import io
import sys
from typing import Annotated

import typer

import ecpe
from ecpe.cli import demos, evaluate, extract, methods, serve, train
from ecpe.cli.messages import reported

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ecpe {ecpe.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find who feels what in a conversation or a text, and which turn or clause caused it."""


app.command("extract")(reported(extract.extract))
app.command("eval")(reported(evaluate.evaluate))
app.command("train")(reported(train.train))
app.command("serve")(reported(serve.serve))
app.command("methods")(reported(methods.methods))
app.command("graph")(reported(methods.graph))
demos_app = typer.Typer(no_args_is_help=True, help="Few-shot demonstrations.")
demos_app.command("build")(reported(demos.build))
app.add_typer(demos_app, name="demos")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app()
