"""The HTML report at 5,000 documents, and at one of 20,000 units: its size, and times in Chromium.

Every local pair has a score, and a traced call that repeats its document, as `jud` leaves them.
"""

import random
import statistics
import string
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from ecpe.graphs.context import LABELS
from ecpe.report.writers import writing
from ecpe.schema import Event, Pair, Result
from tests.report.browser import chromium

chance = random.Random(0)
WORDS = [
    "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8))) for _ in range(9999)
]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
WINDOW = 120

# From the input to the end of the frame that shows its effect.
TIMED = """async ([id, value]) => {
  const [control, started] = [document.getElementById(id), performance.now()];
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""


def result(id, size):
    texts = [" ".join(chance.choices(WORDS, cum_weights=ZIPF, k=14)) for _ in range(size)]
    speakers = [f"Agent {chance.randrange(30)}", f"Customer {id}"]
    units = [{"n": k + 1, "speaker": speakers[k % 2], "text": t} for k, t in enumerate(texts)]
    prompts = ["\n".join(texts[start : start + WINDOW]) for start in range(0, size, WINDOW)]
    candidates, trace = [], []
    for i in range(1, size + 1):
        emotion = chance.choice(LABELS[1:])
        for j in range(max(1, i - 4), i + 1):
            score = chance.random() ** 4
            candidates.append(
                Pair(emotion_unit=i, cause_unit=j, emotion=emotion, score=score, span=(5, 35))
            )
            asked = [{"role": "user", "content": prompts[(i - 1) // WINDOW]}]
            detail = {"messages": asked, "reply": "no", "probabilities": {"yes": score}}
            trace.append(Event(step="judge", kind="call", detail=detail))
    pairs = [pair for pair in candidates if pair.score > 0.5]
    return Result(id=id, status="ok", units=units, pairs=pairs, candidates=candidates, trace=trace)


def write_report(path, documents, size):
    seconds = 0
    with (
        path.open("w", encoding="utf-8") as file,
        writing("html", file, lambda: {"method": "jud", "threshold": 0.5}) as write,
    ):
        for made in (result(str(n), size) for n in range(documents)):
            started = time.perf_counter()
            write(made)
            seconds += time.perf_counter() - started
    return seconds


def measure(page, path):
    started = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".turn")
    print(f"  loading: {time.perf_counter() - started:.1f} s; {page.inner_text('#status')}")
    typed = [word[:k] for word in WORDS[50:54] for k in range(len(word) + 1)]
    for id, values in (("search", [*typed, ""]), ("threshold", range(95, 0, -5))):
        times = [page.evaluate(TIMED, [id, value]) for value in values]
        print(f"  {id}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for documents, size in ((5_000, 10), (1, 20_000)):
            seconds = write_report(path := Path(folder, f"{documents}.html"), documents, size)
            megabytes = path.stat().st_size / 1e6
            print(f"{documents:,} x {size:,} units: {megabytes:.1f} MB, written in {seconds:.1f} s")
            with browser.new_page() as page:
                measure(page, path)
