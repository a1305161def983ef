"""Teaching the default model on a few documents."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ecpe
from ecpe.loading.manifest import SHIPPED, Manifest
from tests.conftest import ROOT

THINGS = ["parcel", "refund", "invoice", "voucher", "router", "card", "ticket", "key"]


def chats(count, seed=1):
    """The default model calls the first kind anger, and hears nothing in the second."""
    rng = random.Random(seed)
    for n in range(count):
        thing, number = rng.choice(THINGS), rng.randrange(1000)
        news, reply, emotion = [
            (f"Your {thing} {number} was lost.", "Again? This is ridiculous!", "frustration"),
            (f"Your {thing} {number} comes on Monday.", "Noted.", "resignation"),
            (f"Is it {thing} {number}?", "Yes, that one.", None),
        ][n % 3]
        yield {
            "id": f"{seed}-{n}",
            "units": [{"speaker": "Agent", "text": news}, {"speaker": "Ana", "text": reply}],
            "pairs": [{"emotion_unit": 2, "cause_unit": 1, "emotion": emotion}] * bool(emotion),
        }


def teach(cli, source, *flags, base="embedded", folder="taught"):
    return cli("train", "cascade", source, "--base", base, "-o", folder, *flags)


def assert_taught_the_new_labels(done):
    assert done.exit_code == 0, done.stderr
    assert "New labels: frustration, resignation." in done.stderr
    assert "Warning" not in done.stderr
    unseen = list(chats(9, seed=2))
    for chat, result in zip(unseen, ecpe.extract(unseen, model="hf:taught"), strict=True):
        assert [(p.key, p.emotion) for p in result.pairs] == [
            ((2, 1), pair["emotion"]) for pair in chat["pairs"]
        ]
        assert all(pair.span for pair in result.pairs)
    assert "Against its base" in Path("taught/README.md").read_text("utf-8")
    assert str(SHIPPED["everyday"]) not in Path("taught/ecpe.json").read_text("utf-8")


def test_thirty_documents_teach_new_labels_and_the_result_can_be_taught_again(cli, jsonl):
    done = teach(cli, jsonl(chats(30)))
    assert_taught_the_new_labels(done)
    assert "cross-validation on 30 documents with 20 pairs, F1 is 100.0, against" in done.stderr

    with pytest.warns(ecpe.EcpeWarning, match="keeps its base's weights and threshold"):
        again = ecpe.train("cascade", list(chats(30, seed=3)), "again", base="taught")
    assert again.gain.base_labelled_f1 == 100
    for file in Path("taught").glob("*.safetensors"):
        assert file.read_bytes() == Path("again", file.name).read_bytes()
    first, second = (Manifest.read(Path(name)) for name in ("taught", "again"))
    assert first.model_dump(exclude={"training"}) == second.model_dump(exclude={"training"})


def test_it_imports_no_pytorch(jsonl):
    program = (
        "import sys, ecpe; ecpe.train('cascade', sys.argv[1], 'taught', base='embedded'); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, jsonl(chats(10))], check=True)


def test_the_bases_score_is_what_evaluating_it_gives(jsonl):
    source = ROOT / "benchmarks/everyday.jsonl"
    path = jsonl(map(json.loads, source.read_text("utf-8").splitlines()[::2]))
    gain = ecpe.train("cascade", path, "taught", base="embedded").gain
    assert 0 < gain.base_f1 == pytest.approx(ecpe.evaluate(path).f1, abs=0.01)


def test_copies_of_random_labels_do_not_pass_for_a_gain(jsonl):
    rng, labelled = random.Random(0), list(chats(60))[2::3]
    for chat in rng.sample(labelled, 6):
        chat["pairs"] = [{"emotion_unit": 2, "cause_unit": 1, "emotion": "anger"}]
    copies = [chat | {"id": f"{chat['id']}-{n}"} for chat in labelled for n in range(3)]
    assert ecpe.train("cascade", jsonl(copies), "taught", base="embedded").gain.f1 < 60


def test_copies_of_one_document_leave_the_base_as_it_is(cli, jsonl):
    chat = next(chats(1)) | {"pairs": [{"emotion_unit": 2, "cause_unit": 1, "emotion": "fear"}]}
    done = teach(cli, jsonl(chat | {"id": str(n)} for n in range(10)))
    assert (done.exit_code, "keeps its base's weights" in done.stderr) == (0, True), done.stderr


def test_a_runs_failed_documents_are_left_out(cli, jsonl):
    assert cli("extract", jsonl(chats(15)), "--run-dir", "run").exit_code == 0
    lines = Path("run/results.jsonl").read_text("utf-8").splitlines()
    results = list(map(json.loads, lines))
    for result in results[:3]:
        result.update(status="failed", error="timed out", pairs=[])
    jsonl(results, "run/results.jsonl")
    done = teach(cli, "run")
    assert "documents that failed are left out (3, such as '1-0')" in done.stderr
    [counts] = Manifest.read(Path("taught")).training["data"].values()
    assert counts["documents"] == 12


@pytest.mark.download
def test_an_encoder_of_the_first_release_can_be_taught(cli, jsonl):
    done = teach(cli, jsonl(chats(10)), base=ROOT / "tests/formats/v1/model")
    assert (done.exit_code, "for its base, model." in done.stderr) == (0, True), done.stderr


@pytest.mark.download
@pytest.mark.parametrize("flags", [[], pytest.param(["--epochs", 1], marks=pytest.mark.torch)])
def test_new_labels_take_the_offset_of_a_base_that_has_one(cli, jsonl, flags):
    shutil.copytree(ROOT / "tests/formats/v1/model", "base")
    shutil.copy(ROOT / "tests/formats/v2/ecpe.json", "base")
    [offset] = Manifest.read(Path("base")).conversation_offsets.values()
    assert teach(cli, jsonl(chats(10)), *flags, base="base").exit_code == 0
    taught = Manifest.read(Path("taught"))
    assert taught.conversation_offsets == dict.fromkeys(taught.labels[1:], offset)
    assert not taught.by_sentence


def test_a_model_that_is_taught_another_language_reads_it(cli, jsonl):
    tagalog = list(chats(10))
    for chat in tagalog:
        chat["units"][0]["text"] += " Pasensya na po, hindi pa po dumarating ang inyong padala."
        chat["units"][1]["text"] += " Kailan po ba talaga darating ang order ko?"
    assert ecpe.extract(tagalog[0])[0].status == "failed"
    assert teach(cli, jsonl(tagalog)).exit_code == 0
    assert ecpe.extract(tagalog[0], model="hf:taught")[0].status == "ok"


def test_results_in_memory_that_all_failed_are_refused():
    units = [{"n": 1, "text": "It was lost."}]
    failed = [ecpe.Result(id=str(n), status="failed", units=units, pairs=[]) for n in range(30)]
    with pytest.raises(ecpe.InputError, match=r"Every document of .* failed"):
        ecpe.train("cascade", failed, "taught", base="embedded")


@pytest.mark.parametrize(
    ("count", "flags", "message"),
    [
        (9, [], "9 labelled documents, and pairs in 6 of them. That is too few"),
        (30, ["--rank", 4], "Leave out --rank"),
        (30, ["--base", "embedded:chat"], "The embedded models are embedded:everyday"),
        (30, ["--base", "hf:absent"], "absent is not a model folder"),
    ],
)
def test_what_cannot_be_taught_is_refused_before_anything_is_written(
    cli, jsonl, count, flags, message
):
    done = teach(cli, jsonl(chats(count)), *flags)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert not Path("taught").exists()


def test_labels_for_an_encoder_point_to_teaching():
    with pytest.warns(ecpe.EcpeWarning, match="ecpe train cascade FILE --base embedded"):
        ecpe.extract("Ana: Fine.", labels="frustration")
