"""Teaching against people's labels: taught on some English MAIA chats, and tested on the rest.

The turns that people marked as upset are taught as anger, each its own cause, and all others as
neutral. Each draw of the chats is made from its own seed. The taught models are not kept.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import ecpe
from benchmarks.yardsticks import Chat, balanced_accuracy, f1, maia, upset_units
from ecpe.schema import NEUTRAL, Example

_SCORES = "pair F1", "F1 on all turns", "F1 on scored turns", "balanced accuracy of chats"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", type=Path, required=True, help="holds maia/")
parser.add_argument("--base", default="embedded:everyday")
parser.add_argument("--chats", type=int, default=50, help="to teach on")
parser.add_argument("--draws", type=int, default=5)
parser.add_argument("--epochs", type=int, help="fine-tune, instead of refitting the heads")
arguments = parser.parse_args()


def as_example(chat: Chat) -> Example:
    upset = {n for n in chat.upset if chat.upset[n]}
    labels = tuple("anger" if unit.n in upset else NEUTRAL for unit in chat.document.units)
    return Example(chat.document, frozenset((n, n) for n in upset), labels)


def counts(model: str, chats: list[Chat]) -> np.ndarray:
    """For each chat, the counts behind each of `scores`."""
    rows = []
    results = ecpe.extract([chat.document for chat in chats], model=model)
    for chat, result in zip(chats, results, strict=True):
        gold, found, units = as_example(chat).pairs, result.pairs, upset_units(result)
        upset, flagged = chat.is_upset, bool(units & chat.customers_turns)
        pairs = [sum(pair.key in gold for pair in found), len(found), len(gold)]
        turns = [sum((n, n) in gold for n in units), len(units), len(gold)]
        whole = [upset & flagged, upset, not upset | flagged, not upset]
        rows.append([*pairs, *turns, *chat.counts(result), *whole])
    return np.array(rows)


def scores(rows: np.ndarray) -> list[float]:
    *for_f1, whole = np.split(rows.sum(0), [3, 6, 9])
    return [*(f1(*own) for own in for_f1), balanced_accuracy(*whole)]


def line(figures: Sequence[float]) -> str:
    changes = zip(_SCORES, figures[:4], figures[4:8], strict=True)
    return (
        ", ".join(f"{name} {a:.1f} to {b:.1f}" for name, a, b in changes)
        + f", {figures[8]:.0f} CPU s"
    )


chats = [chat for part in ("dev", "test") for chat in maia(arguments.data_dir, "en", part)]
base, draws = counts(arguments.base, chats), []
for seed in range(arguments.draws):
    order = random.Random(seed).sample(range(len(chats)), len(chats))
    seen, unseen = order[: arguments.chats], order[arguments.chats :]
    with tempfile.TemporaryDirectory() as folder:
        examples, start = [as_example(chats[n]) for n in seen], time.process_time()
        done = ecpe.train("cascade", examples, folder, base=arguments.base, epochs=arguments.epochs)
        seconds = time.process_time() - start
        taught = counts(done.model, [chats[n] for n in unseen])
    draws.append([*scores(base[unseen]), *scores(taught), seconds])
    print(f"Draw {seed}:", line(draws[-1]), flush=True)
print("Mean:", line(np.mean(draws, 0)))
