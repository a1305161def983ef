import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

import ecpe
from tests.support.oracle import CHAT, chat, keys

TURNS = [("user", "Hi"), ("assistant", "Hello")]
UNITS = [{"speaker": speaker, "text": text} for speaker, text in TURNS]
MESSAGES = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "assistant", "content": "Hello"},
]


@pytest.mark.parametrize(
    "source",
    [
        "user: Hi\nassistant: Hello",
        UNITS,
        {"units": UNITS},
        MESSAGES,
        [MESSAGES],
        ecpe.Document.of("d", TURNS),
        ecpe.Document.of("d", TURNS).units,
        [
            SystemMessage("Be kind."),
            HumanMessage("Hi", name="user"),
            AIMessage("Hello", name="assistant"),
        ],
    ],
)
def test_every_kind_of_source_gives_the_same_units(source):
    [result] = ecpe.extract(source, method="self")
    assert [(unit.speaker, unit.text) for unit in result.units] == TURNS


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("chat.txt", {}, "pass Path"),
        (["./chats", "exports/"], {}, "pass Path"),
        (Path("absent.txt"), {}, "absent.txt"),
        ([], {}, "empty"),
        (7, {}, "int"),
        (CHAT, {"treshold": 0.2}, "Did you mean 'threshold'"),
        (CHAT, {"model": object()}, "not a model"),
    ],
)
def test_bad_arguments_raise_input_error(source, settings, message):
    with pytest.raises(ecpe.InputError, match=message):
        ecpe.extract(source, **settings)


@pytest.mark.parametrize("plain", [UNITS, [{"role": r, "content": c} for r, c in TURNS]])
def test_plain_messages_are_one_conversation_whatever_other_keys_they_have(plain):
    others = {"username": "x", "author": "y", "message": "z", "comments": [{"text": "c"}]}
    numbered = ("session_id", "conversation_id", "timestamp", "turn")
    messages = [m | others | dict.fromkeys(numbered, 2 - k) for k, m in enumerate(plain)]
    for source in (messages, [messages]):
        [result] = ecpe.extract(source, method="self")
        assert [(unit.speaker, unit.text) for unit in result.units] == TURNS


def test_a_speaker_may_be_called_system():
    [result] = ecpe.extract([{"speaker": "system", "text": "Down."}, *UNITS], method="self")
    assert result.units[0].speaker == "system"


@pytest.mark.parametrize("texts", [["N/A"], ["Yes/No"], ["I am sad", "see a.pdf", "/s"]])
def test_a_text_is_not_taken_for_a_path(texts):
    assert [result.units[0].text for result in ecpe.extract(texts, method="self")] == texts


def test_both_forms_work_inside_a_running_loop(server):
    async def notebook():
        return ecpe.extract(CHAT, **server.settings), await ecpe.aextract(
            chat(1), **server.settings
        )

    assert [keys(result) for [result] in asyncio.run(notebook())] == [[(3, 2)]] * 2


def test_langsmith_settings_in_the_environment_upload_nothing(server, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_API_KEY", "x")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    posts = []
    server.finish_request = lambda connection, _: posts.append(connection.recv(100))
    script = f"import ecpe; ecpe.extract({CHAT!r}, method='self')"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert posts == []
