"""Makes the weights of embedded:everyday, in FOLDER/everyday: python -m data.everyday.train FOLDER.

It trains two encoders, averages them, and adds a span head. Run again, it resumes.
"""

import json
import logging
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor

import ecpe
from data.everyday.join import WRITTEN, faults, join
from ecpe.encoders.weights import read_weights
from ecpe.loading.manifest import ADAPTER, ADAPTER_CONFIG, CHECKPOINT, FILE_NAME, HEADS, Manifest
from ecpe.readers.files import read_labelled
from ecpe.runs.runner import QUIET
from ecpe.schema import Example, Scope
from ecpe.training.data import TrainingData
from ecpe.training.encoder import EncoderTrainer
from ecpe.training.recipe import Recipe

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RECIPE = Recipe(
    "cascade", BASE, rank=32, epochs=2, learning_rate=1e-3, layers=8, batch_size=12, window=128
)
LABELS = ["neutral", "anger", "disgust", "fear", "joy", "sadness", "surprise"]
# People who label support chats often mark a plain report of a fault as disappointment.
FAULT = {"neutral": 0.65, "sadness": 0.28, "anger": 0.07}
# The run without these is better on chats, and the run with them on prose.
_MOSTLY_PROSE = ("chinese", "mixed", "reviews-zh")
THRESHOLD = 0.25  # chosen on all the sets of: python -m benchmarks.real_text --part dev
# Those that the base was trained on.
LANGUAGES = (
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr "
    "ms my nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
)
_ONE_IN_FOR_SPANS = 3  # of the model-labelled documents, so that they do not swamp ELTEA17


class SentenceTrainer(EncoderTrainer):
    """Trains an encoder that reads by sentence, and takes a report of a fault as partly upset."""

    by_sentence = True

    def targets(self, example: Example) -> Tensor:
        marked = faults().get(example.document.id, [])
        labelled = enumerate(example.emotions, 1)
        shares = (FAULT if n in marked else {str(emotion): 1.0} for n, emotion in labelled)
        return torch.tensor([[unit.get(label, 0.0) for label in LABELS] for unit in shares])


def finished(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() and not (folder / CHECKPOINT).exists()


def write_span_documents(folder: Path) -> Path:
    """Write all the texts whose causes people marked, and some of the real, model-labelled ones."""
    by_people, by_model = [], []
    with (folder / "train.jsonl").open(encoding="utf-8") as lines:
        for line in lines:
            record = json.loads(line)
            if any(pair["span"] for pair in record["pairs"]):
                (by_people if record["id"].startswith("eltea:") else by_model).append(line)
    path = folder / "spans.jsonl"
    path.write_text("".join(by_people + by_model[::_ONE_IN_FOR_SPANS]), encoding="utf-8")
    return path


def train_encoder(folder: Path, written: list[Path], output: Path) -> None:
    """Train one encoder on the real text in `folder`, and on these invented files."""
    sources = {path.name: list(read_labelled(path)) for path in (folder / "train.jsonl", *written)}
    examples = [example for source in sources.values() for example in source]
    dev = list(read_labelled(folder / "dev.jsonl"))
    none = {"dev_documents": 0, "dropped_as_held_out": 0}
    counts = {name: none | {"documents": len(source)} for name, source in sources.items()}
    counts["train.jsonl"]["dev_documents"] = len(dev)
    data = TrainingData(examples, dev, LABELS, counts)
    SentenceTrainer(data, RECIPE, output, QUIET).train()


def average(first: Path, second: Path, output: Path) -> None:
    """Write the mean of two runs from one seed. Adapters add up when their factors are joined."""
    output.mkdir(exist_ok=True)
    one, other = (read_weights(run / HEADS) for run in (first, second))
    heads = {name: (one[name] + other[name]) / 2 for name in one}
    one, other = (read_weights(run / ADAPTER) for run in (first, second))
    both = {name: [one[name], other[name]] for name in one}
    adapter = {n: np.vstack(w) if "lora_A" in n else np.hstack(w) / 2 for n, w in both.items()}
    for file, weights in ((HEADS, heads), (ADAPTER, adapter)):
        save_file({name: w.astype(np.float16) for name, w in weights.items()}, output / file)
    config = json.loads((first / ADAPTER_CONFIG).read_bytes())
    config |= {"r": 2 * RECIPE.rank, "lora_alpha": 4 * RECIPE.rank}
    (output / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2), encoding="utf-8")
    manifest = Manifest.read(first)
    manifest.training["averaged_with"] = Manifest.read(second).training
    chosen = {
        "threshold": THRESHOLD,
        "prose_scope": Scope.FULL,
        "languages": LANGUAGES.split(),
        "spans_by_overlap": True,
    }
    manifest.model_copy(update=chosen).write(output)


def train(folder: Path) -> None:
    join(folder)
    runs = {
        folder / "first": WRITTEN,
        folder / "second": [path for path in WRITTEN if path.stem not in _MOSTLY_PROSE],
    }
    for run, written in runs.items():
        if not finished(run):
            train_encoder(folder, written, run)
    encoder, model = folder / "encoder", folder / "everyday"
    if not finished(encoder):
        average(*runs, encoder)
    if not finished(model):
        ecpe.train("spans", write_span_documents(folder), output=model, base=encoder, epochs=3)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ecpe").setLevel(logging.INFO)
    train(Path(sys.argv[1]))
