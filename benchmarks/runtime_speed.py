"""The default model in int8 against PyTorch in float32, and the time that a short command takes.

Each side encodes the same chats, by turns, after loading and a warm-up. XLM-R base reads 512 tokens
at once, and the others a sentence at a time. PyTorch multiplies through oneDNN, its faster way.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch

from benchmarks.yardsticks import maia
from ecpe.encoders.inference import Encoder
from ecpe.encoders.saving import load_base, load_network
from ecpe.encoders.tokens import Tokens
from ecpe.loading.hub import use_onednn
from ecpe.loading.manifest import SHIPPED, Manifest

EXAMPLE = Path(__file__).parents[1] / "examples/support.txt"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", type=Path, required=True, help="holds maia/")
parser.add_argument("--chats", type=int, default=12)
arguments = parser.parse_args()

folder = SHIPPED["everyday"]
manifest = Manifest.read(folder)
ours, base = Encoder(folder, manifest, "int8").load(), load_network(folder, manifest)[0].base
xlm_r, in_long_windows = load_base("FacebookAI/xlm-roberta-base")
use_onednn(xlm_r)


def in_pytorch(model: torch.nn.Module) -> Callable[[Tokens], object]:
    return torch.inference_mode()(
        lambda tokens: [model(torch.from_numpy(window.ids)[None]) for window in tokens.windows]
    )


sides = {
    "ONNX Runtime, int8": (ours.tokenize, ours.states),
    "PyTorch, float32": (ours.tokenize, in_pytorch(base)),
    "XLM-R base in PyTorch, float32": (in_long_windows, in_pytorch(xlm_r)),
}
seconds: Counter[str] = Counter()
for k, chat in enumerate(maia(arguments.data_dir, "en", "dev")[: arguments.chats + 1]):
    for name, (tokenize, encode) in sides.items():
        tokens = tokenize(chat.document, manifest.prose_style)
        start = time.perf_counter()
        encode(tokens)
        seconds[name] += time.perf_counter() - start if k else 0
for name, own in seconds.items():
    print(f"{name}: {own / arguments.chats:.3f} s a chat, {max(seconds.values()) / own:.2f}x")


def command(*flags: str) -> float:
    start = time.perf_counter()
    line = [sys.executable, "-m", "ecpe", "extract", str(EXAMPLE), *flags]
    subprocess.run(line, check=True, capture_output=True)
    return time.perf_counter() - start


times = [(command(), command("--method", "self")) for _ in range(5)]
default, baseline = map(median, zip(*times, strict=True))
print(f"The example: {default:.2f} s, and {baseline:.2f} s with self: {default / baseline:.2f}x")
