"""What users stored at format version 1 still opens."""

import asyncio
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import ecpe
from ecpe.backends import Connection, Question, Request
from ecpe.backends.batch.backend import BatchingBackend
from ecpe.backends.batch.ledger import Ledger
from ecpe.backends.cache import ReplyCache
from ecpe.backends.client import ModelClient
from ecpe.backends.limits import Limits
from ecpe.backends.usage import Usage
from ecpe.loading.manifest import Manifest
from tests.support.oracle import CHAT, keys


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("v1"), tmp_path, dirs_exist_ok=True)


@pytest.mark.download
@pytest.mark.parametrize("manifest", ["v1/model/ecpe.json", "v2/ecpe.json", "v3/ecpe.json"])
def test_a_model_folder(manifest):
    shutil.copy(Path(__file__).parent / manifest, "model")
    chat = "A: It was lost.\nB: On Monday. 7\nA: Which floor? 3\nB: I am furious."
    assert keys(ecpe.extract(chat, model="hf:model")[0]) == [(4, 1)]
    [german] = ecpe.extract("A: Das Paket ist leider schon wieder verloren.", model="hf:model")
    assert german.status == ("failed" if manifest.startswith("v3") else "ok")


@pytest.mark.download
def test_a_model_folder_that_reads_by_sentence():
    fields = json.loads(Path(__file__).with_name("v3").joinpath("ecpe.json").read_text())
    Path("model/ecpe.json").write_text(json.dumps(fields | {"by_sentence": True}))
    weight = np.random.RandomState(0).uniform(-0.1, 0.1, (2, 384)).astype("float32")
    context = {"context.weight": weight, "context.bias": weight[:, 0].copy()}
    save_file(load_file("model/heads.safetensors") | context, "model/heads.safetensors")
    chat = "A: It was lost. On Monday.\nB: Which floor?\nB: I see. I am furious."
    [result] = ecpe.extract(chat, model="hf:model", precision="float32")
    scores = [pair.score for pair in result.candidates if pair.cause_unit == 1]
    assert scores == pytest.approx([0.001079, 0.000672, 0.99996], rel=1e-3)


@pytest.mark.parametrize("folder", ["v1/model", "v2"])
def test_an_older_manifest_gains_no_field_of_version_3(folder):
    """An unfinished span head's checkpoint is known by a hash of these fields."""
    fields = Manifest.read(Path(__file__).parent / folder).model_dump()
    assert not fields.keys() & {"languages", "spans_by_overlap", "by_sentence"}


@pytest.mark.torch
@pytest.mark.parametrize(
    ("angry", "guilty", "pairs"), [(0, 1, []), (1, 0, [(2, 2)]), (1, 1, [(2, 1)])]
)
def test_a_language_model_with_its_prompts_and_vectors(angry, guilty, pairs):
    Path("vectors").mkdir()
    np.savez("vectors/audio.npz", d=[[5000.0] * 6, [5000.0 + 1200 * angry] * 6])
    np.savez("vectors/visual.npz", d=[[0, *[0.04 * guilty] * 4], [0.0] * 5])
    document = ecpe.Document.of("d", [("Ben", "1001 hello"), ("Ana", "fine")])
    [result] = ecpe.extract(document, model="hf:hearing", vectors="vectors")
    assert (result.status, keys(result)) == ("ok", pairs)


@pytest.mark.torch
def test_slsn():
    """Its weights take 5 MB, so their names and shapes are stored, and a fixed rule fills them."""
    draw = np.random.RandomState(0).uniform  # numpy promises never to change this stream
    shapes = json.loads(Path("slsn/shapes.json").read_text())
    weights = {name: draw(-0.3, 0.3, shape).astype("float32") for name, shape in shapes.items()}
    save_file(weights, "slsn/slsn.safetensors")
    [result] = ecpe.extract("火车丢了。邻居生气。", model="hf:slsn")
    scores = {pair.key: pair.score for pair in result.candidates}
    stored_scores = {(1, 1): 0.3508, (1, 2): 0.3548, (2, 1): 0.3604, (2, 2): 0.3578}
    assert scores == pytest.approx(stored_scores, abs=1e-4)


@pytest.mark.torch
def test_folds_resume(cli):
    shutil.copytree("run", shutil.copytree("slsn", "folds/fold1") + "/test")
    command = ["train", "slsn", "ecpe_zh", "--fold", 1, "-o", "folds"]
    assert "Fold 1: test F1 100.00, at epoch 2." in cli(*command).stderr
    assert "epochs was 25" in cli(*command, "--epochs", 3).stderr


def test_settings_and_demonstrations(cli, server):
    cli("trust")
    assert cli("extract", "-", "--base-url", server.url, input=CHAT).exit_code == 0
    assert (server.requests[0]["model"], server.requests[0]["temperature"]) == ("big", 0.2)
    assert "There will be no harvest." in json.dumps(server.requests[0])


def test_results_and_a_run_folder(cli):
    line = Path("run/results.jsonl").read_text().strip()
    assert ecpe.Result.model_validate_json(line).model_dump(mode="json") == json.loads(line)
    assert cli("eval", "run/results.jsonl", "--method", "self", "-o", "again").exit_code == 0
    assert json.loads(cli("score", "run", "--threshold", 0.9, "--json").stdout)["f1"] == 100
    assert json.loads(cli("diagnose", "run", "again", "--json").stdout)["cost"][0]["calls"] == 8


def test_a_sheet_of_verdicts(cli):
    cli("eval", "run/results.jsonl", "--method", "self", "-o", "again")
    scores = json.loads(cli("score", "again", "--verdicts", "sheet.csv", "--json").stdout)
    assert (scores["f1"], scores["meaning"][0]["f1"]) == (0, 50)


def test_the_reply_cache():
    class Unreachable:
        name = "stored"

    client = ModelClient(Unreachable(), Limits(1, None, max_calls=0, retries=0), Usage())
    client.cache = ReplyCache(Path("replies.sqlite"))
    messages = [{"role": "user", "content": "气死我了"}]
    request = Request(messages, 50, {"type": "object"}, 0.7, 0.3, sample="1.2")
    assert asyncio.run(client.generate(request)).prompt_tokens == 9
    [choice] = asyncio.run(client.choose([Question(messages, ("yes", "no"))]))
    assert choice.probabilities["yes"] == pytest.approx(0.9, abs=0.001)


def test_submitted_batches():
    with closing(Ledger(Path("batches.sqlite"))) as ledger:
        [under_way] = ledger.submissions("stored")
        waiting, answered = map(ledger.entry, ("waiting", "answered"))
    assert (under_way.id, waiting.batch, waiting.answer) == ("batch-2", under_way.name, None)
    backend = BatchingBackend("stored", Connection(provider="openai"))
    request = Request([{"role": "user", "content": "?"}], 5)
    assert asyncio.run(backend.reply_in(answered, request)).text == "yes"
