"""Time for ten times the documents, and for a document ten times as long, under local scope.

Arguments name the methods to run, or `embedded`. The time is the command's CPU time, in a process
that has run it before, less that of a run on one turn: start-up would flatter the ratio.
"""

import io
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from multiprocessing import get_context
from pathlib import Path

from tests.support.oracle import chat, oracle
from tests.support.scripted import ScriptedServer

# The smaller number of ten-turn documents, and the shorter document's turns. Methods that make a
# call for each turn or pair get less than the limit on length, which would take half an hour.
SIZES = {
    "self": (500, 2000),
    "naive": (200, 2000),
    "decc": (100, 2000),
    "sel": (30, 500),
    "gen": (200, 2000),
    "cascade": (20, 250),
    "jud": (10, 125),
    "embedded": (20, 250),
}
FOR_PROSE = ("self", "naive", "decc")


def record(number: int, units: int, prose: bool) -> str:
    document = chat(number, units)
    if prose:
        document["units"] = [{"text": unit["text"]} for unit in document["units"]]
    return json.dumps(document) + "\n"


def seconds(documents: int, units: int, prose: bool, flags: list[str]) -> float:
    from ecpe.cli import app

    with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()) as said:
        source, results = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        source.write_text("".join(record(n, units, prose) for n in range(documents)))
        os.environ["ECPE_CACHE_DIR"] = folder
        started = time.process_time()
        if app(["extract", str(source), "-o", str(results), *flags], standalone_mode=False):
            raise RuntimeError(said.getvalue())
        return time.process_time() - started


def measure(method: str, documents: int, turns: int) -> None:
    # In a process of its own, so that the server's time is not counted.
    with ScriptedServer(oracle) as server, ProcessPoolExecutor(1, get_context("spawn")) as command:
        flags = [] if method == "embedded" else ["--method", method, *server.flags]

        def timed(documents: int, units: int, prose: bool = False) -> float:
            server.requests.clear()
            return command.submit(seconds, documents, units, prose, flags).result()

        timed(2, 10)
        start_up = timed(1, 1)
        rows = [("documents", documents, lambda n: (n, 10)), ("turns", turns, lambda n: (1, n))]
        if method in FOR_PROSE:
            rows.append(("clauses", turns, lambda n: (1, n, True)))
        for what, size, shape in rows:
            # The short run is the noisier, so it is made before and after the long one.
            before, long, after = (timed(*shape(n * size)) - start_up for n in (1, 10, 1))
            short = (before + after) / 2
            print(
                f"{method}: {size:,} {what} {short:.2f} s, {10 * size:,} {what} {long:.2f} s, "
                f"ratio {long / short:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    for argument in sys.argv[1:] or ("decc", "sel", "embedded"):
        method, _, turns = argument.partition("=")  # as in embedded=2000
        measure(method, SIZES[method][0], int(turns or SIZES[method][1]))
