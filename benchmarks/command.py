"""Running the real command, as a user would, and measuring it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path


def extract(records: Iterable[object], *flags: str) -> tuple[int, float]:
    """Run `ecpe extract` with an empty cache. Returns its documents done and its peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        source, results = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        with source.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        command = [sys.executable, "-m", "ecpe", "extract", str(source), "-o", str(results), *flags]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | {"ECPE_CACHE_DIR": folder})
        _, status, resources = os.wait4(process.pid, 0)
        if status:
            sys.exit("ecpe extract failed")
        with results.open() as file:
            done = sum(1 for _ in file)
    return done, resources.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
