"""The default model, as a user meets it."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import ecpe
from ecpe.encoders.inference import with_offsets
from ecpe.loading.manifest import SHIPPED
from tests.conftest import ROOT
from tests.support.oracle import keys

UPSET = {"anger", "disgust", "fear", "sadness"}
FAR_APART = (
    "The courier left our parcel out in the rain. It was a Tuesday. We live on the third floor. "
    "The house has a lift. The box was brown. It held two books. I am furious."
)


def upset_units(text):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ecpe.EcpeWarning)
        [result] = ecpe.extract(text)
    assert result.status == "ok"
    return {pair.emotion_unit for pair in result.pairs if pair.emotion in UPSET}


def test_the_example_is_read_on_this_machine_even_with_a_key_set(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    done = cli("extract", ROOT / "examples/support.txt", "--format", "jsonl")
    result = json.loads(done.stdout)
    found = {(p["emotion_unit"], p["cause_unit"], p["emotion"]): p["span"] for p in result["pairs"]}
    assert {(3, 2, "anger"), (5, 4, "joy")} <= found.keys()
    assert "lost the parcel" in result["units"][1]["text"][slice(*found[3, 2, "anger"])]
    assert (done.exit_code, server.requests) == (0, [])


@pytest.mark.parametrize(
    "chat",
    [
        "Agent: It will now come on Friday.\nAna: That is the third date you have given me.\n"
        "Agent: I am so sorry, I understand how frustrating this is.",
        "Agent: Es kommt nun am Freitag.\nAna: Das ist schon der dritte Termin, den Sie mir nennen."
        "\nAgent: Das tut mir sehr leid, ich verstehe Ihren Ärger.",
        "Agente: Agora chega na sexta.\nAna: Já é a terceira data que vocês me passam.\n"
        "Agente: Sinto muito, entendo a sua frustração.",
        "客服: 改到周五送达。\n顾客: 这已经是你们第三次改时间了。\n客服: 非常抱歉，理解您的心情。",
    ],
)
def test_implicit_displeasure_counts_and_an_apology_does_not(chat):
    assert upset_units(chat) == {2}


def test_a_calm_turn_does_not_take_on_its_neighbours_emotion():
    chat = (
        "Ana: This is outrageous, I am furious!\n"
        "Agent: Did you get the form?\nAna: I did\nAgent: And your address?\nAna: ana@example.com"
    )
    assert upset_units(chat) == {1}


def test_a_furious_sentence_at_the_end_of_a_long_turn_is_found_and_calm_ones_do_not_add_up():
    chat = "Agent: How can I help?\nAna: " + "My flat is on the third floor, above a shop. " * 16
    assert upset_units(chat) == set()
    assert upset_units(chat + "I am absolutely furious with you.") == {2}


def test_disappointment_is_not_called_anger():
    [result] = ecpe.extract(
        "Agent: We no longer make that size.\nAna: What a pity, I was looking forward to it."
    )
    assert {(pair.emotion_unit, pair.emotion) for pair in result.pairs} == {(2, "sadness")}


def test_later_turns_change_no_earlier_score():
    turns = [("Ben", "It was lost."), ("Ana", "Hm. I see."), ("Ben", "Sorry!"), ("Ana", "Useless!")]
    start, whole = ecpe.extract([ecpe.Document.of("a", turns[:2]), ecpe.Document.of("b", turns)])
    scores = {pair.key: pair.score for pair in whole.candidates if pair.emotion_unit <= 2}
    assert {pair.key: pair.score for pair in start.candidates} == pytest.approx(scores, abs=1e-5)


def test_the_offset_goes_to_the_speaker_who_leans_most_to_its_labels():
    chances = np.array([[0.9, 0.1], [0.5, 0.5], [0.9, 0.1]])
    shifted = with_offsets(chances, [0, np.log(3)], np.array([0, 1, 0]))
    odds = 3 ** (0.2**2) / 9
    assert shifted[:, 1] == pytest.approx([odds / (1 + odds), 0.75, odds / (1 + odds)])


def test_routine_politeness_has_no_pairs():
    [result] = ecpe.extract(
        "Agent: Hello! I'd be delighted to help you today.\nAna: What time do you open?\n"
        "Agent: At nine. Have a wonderful day!\nAna: Great, thanks."
    )
    assert (result.status, result.pairs) == ("ok", [])


@pytest.mark.parametrize(
    ("review", "upset"),
    [
        ("Terrible service. Waited two hours. Never again!", True),
        ("Lovely room, and the staff were wonderful.", False),
        ("外卖等了两个小时，送来全凉了，太让人生气了。", True),
        ("房间很干净，服务也很热情，非常满意！", False),
        ("The office opens at nine. Visitors sign in at the desk.", False),
    ],
)
def test_a_review_is_read_as_it_was_typed(review, upset):
    assert bool(upset_units(review)) == upset


def test_in_prose_any_clause_may_be_the_cause_but_in_talk_no_later_turn():
    talk = "Ben: Your order was lost.\nAna: Again? I am furious."
    assert (7, 1) in keys(ecpe.extract(FAR_APART, threshold=0)[0])
    assert (7, 1) not in keys(ecpe.extract(FAR_APART, threshold=0, scope="local")[0])
    assert keys(ecpe.extract(talk, threshold=0)[0]) == [(1, 1), (2, 1), (2, 2)]


def test_hopeless_distant_candidates_are_not_kept():
    [result] = ecpe.extract("The office opens at nine. " * 40)
    assert 340 <= len(result.candidates) < 40 * 40 / 2


def test_a_run_records_its_model_and_both_scopes(cli):
    files = (ROOT / "examples" / name for name in ("story.jsonl", "support.txt"))
    assert cli("extract", *files, "--run-dir", "run").exit_code == 0
    settings = json.loads(Path("run/run.json").read_text())["settings"]
    recorded = [settings[name] for name in ("model", "scope", "prose_scope")]
    assert recorded == ["embedded:everyday", "local", "full"]


@pytest.mark.download
@pytest.mark.parametrize(("corpus", "model"), [("ecf", "conversation"), ("ecpe_zh", "prose")])
def test_a_papers_corpus_is_scored_with_its_research_model(cli, data_dir, corpus, model):
    done = cli("eval", corpus, "--data-dir", data_dir, "--limit", 1)
    assert f"Model: embedded:{model}." in done.stdout


def test_a_labelled_file_is_scored_with_the_default(cli):
    done = cli("eval", ROOT / "benchmarks/everyday.jsonl", "--limit", 1)
    assert "Model: embedded:everyday." in done.stdout


def test_a_base_that_cannot_be_loaded_names_the_document_that_needs_it(cli, tmp_path, monkeypatch):
    folder = shutil.copytree(SHIPPED["everyday"], tmp_path / "everyday")
    for path in (folder / "ecpe.json", folder / "adapter_config.json"):
        path.write_text(path.read_text().replace("sentence-transformers/", f"{tmp_path}/"))
    monkeypatch.setitem(SHIPPED, "everyday", folder)
    done = cli("extract", ROOT / "examples/story.jsonl")
    assert (done.exit_code, "'harbour' needs embedded:everyday" in done.stderr) == (2, True)
