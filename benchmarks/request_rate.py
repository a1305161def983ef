"""Requests a second at --concurrency 32, against a server that takes 0.5 s a call."""

from benchmarks.command import extract
from tests.support.oracle import chat, oracle
from tests.support.scripted import ScriptedServer

CONCURRENCY, DELAY = 32, 0.5

for method, documents in (("jud", 64), ("decc", 640)):
    with ScriptedServer(oracle, DELAY) as server:
        records = (chat(n, turns=10) for n in range(documents))
        extract(records, "--method", method, "--concurrency", str(CONCURRENCY), *server.flags)
    rate = len(server.arrivals) / (server.arrivals[-1] + DELAY - server.arrivals[0])
    print(
        f"{method}: {len(server.arrivals):,} calls at {rate:.1f} a second, "
        f"{rate * DELAY / CONCURRENCY:.1%} of the ideal; at most {server.most_in_flight} at once"
    )
