"""Peak memory for ten times the documents, from JSONL and from CSV. An argument names the method.

The default, `self`, is quick, and has no model whose memory would hide growth elsewhere.
"""

import sys
from collections import deque

from benchmarks.command import extract
from tests.support.oracle import chat, oracle
from tests.support.scripted import ScriptedServer

method = sys.argv[1] if sys.argv[1:] else "self"
fewer = 3_000 if method == "self" else 1_000

with ScriptedServer(oracle) as server:
    # It must keep no history: on Linux, a child's peak starts from its parent's.
    server.requests = server.headers = server.arrivals = deque(maxlen=0)
    flags = ["--method", method, "--concurrency", "32", *server.flags]
    for kind in ("jsonl", "csv"):
        (few, low), (many, high) = (
            extract((chat(n, turns=10) for n in range(documents)), *flags, kind=kind)
            for documents in (fewer, 10 * fewer)
        )
        peaks = f"{few:,} documents {low:.0f} MB, {many:,} documents {high:.0f} MB"
        print(f"{method}, {kind}: {peaks}, ratio {high / low:.2f}", flush=True)
