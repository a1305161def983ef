"""Peak memory of DECC over 10,000 documents against 1,000."""

from benchmarks.command import extract
from tests.support.oracle import chat, oracle
from tests.support.scripted import ScriptedServer

peaks = []
for documents in (1_000, 10_000):
    with ScriptedServer(oracle) as server:
        records = (chat(n, turns=10) for n in range(documents))
        done, peak = extract(records, "--method", "decc", "--concurrency", "32", *server.flags)
    peaks.append(peak)
    print(f"{done:,} documents: {peak:.0f} MB")
print(f"Ratio: {peaks[1] / peaks[0]:.2f}")
