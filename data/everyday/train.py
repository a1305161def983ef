"""Makes the weights of embedded:everyday, in FOLDER/everyday: python -m data.everyday.train FOLDER.

Run again, it resumes. To train only the span head, first copy the shipped model to FOLDER/encoder.
"""

import json
import logging
import sys
from pathlib import Path

import torch
from torch import Tensor

import ecpe
from data.everyday.join import WRITTEN, faults, join
from ecpe.loading.manifest import CHECKPOINT, FILE_NAME, Manifest
from ecpe.readers.files import read_labelled
from ecpe.runs.runner import Progress
from ecpe.schema import Example, Scope
from ecpe.training.data import TrainingData
from ecpe.training.encoder import EncoderTrainer
from ecpe.training.recipe import Recipe

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RECIPE = Recipe("cascade", BASE, 32, 2, 1e-3, layers=8, batch_size=12, window=128)
LABELS = ["neutral", "anger", "disgust", "fear", "joy", "sadness", "surprise"]
# People who label support chats often mark a plain report of a fault as disappointment.
FAULT = {"neutral": 0.65, "sadness": 0.28, "anger": 0.07}
THRESHOLD = 0.27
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


def train_encoder(folder: Path, output: Path) -> None:
    sources = {path.name: list(read_labelled(path)) for path in (folder / "train.jsonl", *WRITTEN)}
    examples = [example for source in sources.values() for example in source]
    dev = list(read_labelled(folder / "dev.jsonl"))
    none = {"dev_documents": 0, "dropped_as_held_out": 0}
    counts = {name: none | {"documents": len(source)} for name, source in sources.items()}
    counts["train.jsonl"]["dev_documents"] = len(dev)
    data = TrainingData(examples, dev, LABELS, counts)
    SentenceTrainer(data, RECIPE, output, Progress()).train()


def train(folder: Path) -> None:
    join(folder)
    encoder, model = folder / "encoder", folder / "everyday"
    if not finished(encoder):
        train_encoder(folder, encoder)
    chosen = {
        "threshold": THRESHOLD,
        "prose_scope": Scope.FULL,
        "languages": LANGUAGES.split(),
        "spans_by_overlap": True,
    }
    Manifest.read(encoder).model_copy(update=chosen).write(encoder)
    if not finished(model):
        ecpe.train("spans", write_span_documents(folder), output=model, base=encoder, epochs=3)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ecpe").setLevel(logging.INFO)
    train(Path(sys.argv[1]))
