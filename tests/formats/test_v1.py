"""What users stored at format version 1 still opens."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

import ecpe
from ecpe.backends import Question, Request
from ecpe.backends.cache import ReplyCache
from ecpe.backends.gateway import Gateway, Usage
from ecpe.backends.traffic import Traffic
from tests.support.oracle import CHAT, keys


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("v1"), tmp_path, dirs_exist_ok=True)


def test_a_model_folder():
    chat = "A: It was lost.\nB: On Monday. 7\nA: Which floor? 3\nB: I am furious."
    assert keys(ecpe.extract(chat, model="hf:model")[0]) == [(4, 1)]


def test_settings_and_demonstrations(cli, server):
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

    gateway = Gateway(Unreachable(), Traffic(1, None, max_calls=0, retries=0), Usage())
    gateway.cache = ReplyCache(Path("replies.sqlite"))
    messages = [{"role": "user", "content": "气死我了"}]
    request = Request(messages, 50, {"type": "object"}, 0.7, 0.3, sample="1.2")
    assert asyncio.run(gateway.generate(request)).prompt_tokens == 9
    [choice] = asyncio.run(gateway.choose([Question(messages, ("yes", "no"))]))
    assert choice.probabilities["yes"] == pytest.approx(0.9, abs=0.001)
