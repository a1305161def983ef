"""The embedded model on `everyday.jsonl`: model-labelled conversations that it never trained on."""

from pathlib import Path

import ecpe
from ecpe.eval.metrics import PairCounts
from ecpe.readers.files import read_labelled

examples = list(read_labelled(Path(__file__).with_suffix(".jsonl")))
results = ecpe.extract(example.document for example in examples)
counts, calm = PairCounts(), []
for example, result in zip(examples, results, strict=True):
    counts.add(example.pairs, (pair.key for pair in result.pairs))
    if not example.pairs:
        calm.append(len(result.pairs))
print(f"All {len(examples)} conversations: {counts.as_dict()}")
print(f"Of the {len(calm)} with no emotion, {calm.count(0)} get no pairs; the rest get {sum(calm)}")
