"""`ecpe train spans`, over a real small encoder."""

import random
from pathlib import Path

import pytest

import ecpe
from ecpe.eval.corpora import splits
from ecpe.eval.corpora.catalogue import Split
from ecpe.training.data import gather
from tests.conftest import ROOT

pytestmark = pytest.mark.torch
ENCODER = ROOT / "tests/formats/v1/model"
WORDS = ["well", "Monday", "bus", "nine", "floor", "okay", "so"]


def records(count, seed):
    """The cause's words stand among others, at no fixed place."""
    rng = random.Random(seed)
    for n in range(count):
        before, after = (" ".join(rng.choices(WORDS, k=rng.randint(1, 4))) for _ in "12")
        units = [
            {"speaker": "Ben", "text": f"😀  {before} it was lost {after} {seed}{n}"},
            {"speaker": "Ana", "text": "Again!"},
        ]
        span = [len(before) + 4, len(before) + 15]
        yield {"units": units, "pairs": [{"emotion_unit": 2, "cause_unit": 1, "span": span}]}


def test_it_learns_the_words_and_leaves_the_pairs_as_they_were(cli, jsonl):
    flags = ["--base", ENCODER, "--epochs", 3, "--batch-size", 4]
    done = cli("train", "spans", jsonl(records(80, seed=1)), "-o", "model", *flags)
    assert done.exit_code == 0, done.stderr
    unseen = jsonl(records(20, seed=2), "unseen.jsonl")
    before, after = (ecpe.extract(unseen, model=f"hf:{folder}") for folder in (ENCODER, "model"))
    found = []
    for old, new in zip(before, after, strict=True):
        assert [pair.model_copy(update={"span": None}) for pair in new.candidates] == old.candidates
        found.append(new.units[0].text[slice(*new.candidates[1].span)])
    assert found.count("it was lost") >= 18
    assert str(ENCODER) not in Path("model/ecpe.json").read_text()

    Path("model/spans.safetensors").unlink()
    with pytest.raises(ecpe.InputError, match=r"spans\.safetensors is missing"):
        ecpe.extract(unseen, model="hf:model")


def test_the_default_model_learns_from_documents_whose_causes_differ_in_length(cli, jsonl):
    own = {"emotion_unit": 2, "cause_unit": 2, "span": [0, 5]}
    documents = [record | {"pairs": [*record["pairs"], own]} for record in records(80, seed=1)]
    done = cli("train", "spans", jsonl(documents), "-o", "model", "--base", "embedded")
    assert done.exit_code == 0, done.stderr
    [result] = ecpe.extract(next(records(1, seed=2)), model="hf:model")
    assert result.units[0].text[slice(*result.candidates[1].span)] == "it was lost"


@pytest.mark.parametrize(
    ("flags", "message"), [([], 'has a "span"'), (["--rank", 2], "Leave out --rank")]
)
def test_what_cannot_teach_it_is_refused(cli, jsonl, flags, message):
    unmarked = [r | {"pairs": [{"emotion_unit": 2, "cause_unit": 1}]} for r in records(20, 1)]
    done = cli("train", "spans", jsonl(unmarked), "-o", "model", "--base", ENCODER, *flags)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr


def test_of_semeval_it_sees_only_the_dialogues_of_ecfs_training_split(data_dir):
    data = gather(["semeval24"], data_dir, calm_runs=0)
    allowed = {example.document.id for example in splits.load("ecf", Split.TRAIN, data_dir)}
    seen = {example.document.id for example in data.train + data.dev}
    assert len(seen) > 990
    assert seen <= allowed
