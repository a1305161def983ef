"""Encoders on ONNX Runtime: they give what PyTorch gives, and are prepared once and safely."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ecpe
from ecpe.encoders.inference import Encoder
from ecpe.encoders.tokens import span_rule
from ecpe.loading.manifest import SHIPPED, SPAN_HEAD, Manifest
from ecpe.text.letters import whole_words
from tests.conftest import ROOT
from tests.support.oracle import keys

STORED = ROOT / "tests/formats/v1/model"
CHAT = "A: It was lost.\nB: On Monday. 7\nA: Which floor? 3\nB: I am furious."
TURNS = [
    ("Ben", "Let me check. Sadly the courier has lost the parcel, I think."),
    ("Ana", "Again?! 😡 That is the second time this month."),
    ("Ben", "I can refund it today."),
]


@pytest.fixture
def encoders(tmp_path, monkeypatch):
    """An empty cache, where other tests share one."""
    monkeypatch.setenv("ECPE_CACHE_DIR", str(tmp_path / "empty"))
    return tmp_path / "empty/encoders"


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


@pytest.mark.torch
@pytest.mark.parametrize("name", ["conversation", "everyday"])
def test_in_float32_it_gives_what_the_trained_modules_give(name):
    import torch
    from safetensors.torch import load_file

    from ecpe.encoders.network import SpanHead, means
    from ecpe.encoders.saving import load_network

    folder, document = SHIPPED[name], ecpe.Document.of("d", TURNS)
    manifest, pairs = Manifest.read(folder), [(i, j) for i in (1, 2, 3) for j in (1, 2, 3)]
    manifest.conversation_offsets = {}
    reading = asyncio.run(Encoder(folder, manifest, "float32").read(document))

    network, tokenize = load_network(folder, manifest)
    network.requires_grad_(False)
    tokens = tokenize(document, manifest.prose_style)
    [states] = network.states([tokens])
    turns, span_head = means(states), SpanHead(states[0].shape[1]).eval().requires_grad_(False)
    span_head.load_state_dict(load_file(folder / SPAN_HEAD))

    emotions = torch.tensor([list(row.values()) for row in reading.emotions])
    assert torch.allclose(emotions, network.heads.emotions(states, tokens).softmax(1), atol=1e-4)
    causes = network.heads.causes(turns, tokens.speakers, pairs).sigmoid().tolist()
    assert asyncio.run(reading.causes(pairs)) == pytest.approx(causes, abs=1e-4)
    for (i, j), span in asyncio.run(reading.spans(pairs)).items():
        offsets = tokens.offsets[j - 1]
        [edges] = span_head([states[j - 1]], [offsets], turns[[i - 1]], [i - j])
        assert span == whole_words(TURNS[j - 1][1], span_rule(manifest)(edges.numpy(), offsets))


@pytest.mark.download
def test_a_setting_chooses_the_precision_and_a_stored_folder_stays_in_float32():
    default, exact, quick = (
        ecpe.extract(CHAT, model=f"hf:{STORED}", **chosen)[0]
        for chosen in ({}, {"precision": "float32"}, {"precision": "int8"})
    )
    assert default.candidates == exact.candidates != quick.candidates
    assert keys(exact) == keys(quick) == [(4, 1)]


def test_a_result_does_not_depend_on_the_other_documents():
    document, loud = ecpe.Document.of("d", TURNS), ecpe.Document.of("e", [("A", "NO!!! " * 40)])
    assert (
        ecpe.extract([loud, document, loud])[1].candidates == ecpe.extract(document)[0].candidates
    )


@pytest.mark.download
def test_two_processes_prepare_one_model_at_once_and_neither_imports_pytorch(encoders):
    code = f"""
import sys, ecpe
[result] = ecpe.extract({CHAT!r}, model={f"hf:{STORED}"!r})
print([pair.key for pair in result.pairs], {{"torch", "transformers"}} & set(sys.modules))
"""
    both = [python(code), python(code)]
    assert [process.communicate()[0] for process in both] == ["[(4, 1)] set()\n"] * 2
    assert len([path for path in encoders.iterdir() if path.is_dir()]) == 1


@pytest.mark.download
def test_a_forked_child_gets_a_result_after_its_parent_used_the_model():
    code = f"""
import multiprocessing, ecpe
def pairs():
    return [pair.key for pair in ecpe.extract({CHAT!r}, model={f"hf:{STORED}"!r})[0].pairs]
pairs()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(pairs).get(120))
"""
    assert python(code).communicate()[0] == "[(4, 1)]\n"


@pytest.mark.download
def test_a_damaged_or_unwritable_cache_is_named_with_its_remedy(encoders):
    manifest = Manifest.read(STORED)
    Encoder(STORED, manifest).load()
    next(encoders.glob("*/encoder.weights")).write_bytes(b"cut")
    with pytest.raises(ecpe.InputError, match=r"encoders.* is damaged.*Delete that folder"):
        Encoder(STORED, manifest).load()
    shutil.rmtree(encoders)
    encoders.touch()
    with pytest.warns(ecpe.EcpeWarning, match="set ECPE_CACHE_DIR"):
        reading = asyncio.run(Encoder(STORED, manifest).read(ecpe.Document.of("d", TURNS)))
    assert len(reading.emotions) == 3


@pytest.mark.torch
def test_a_base_with_only_a_vocabulary_file_still_runs(encoders):
    from ecpe.loading.hub import save_encoder

    folder, base = shutil.copytree(STORED, Path("model")), Path("base").resolve()
    name = Manifest.read(folder).base_model
    save_encoder(name, base)
    words = json.loads((base / "tokenizer.json").read_bytes())["model"]["vocab"]
    (base / "vocab.txt").write_text("\n".join(sorted(words, key=words.get)), encoding="utf-8")
    (base / "tokenizer.json").unlink()
    for path in (folder / "ecpe.json", folder / "adapter_config.json"):
        path.write_text(path.read_text().replace(name, str(base)))
    assert keys(ecpe.extract(CHAT, model="hf:model")[0]) == [(4, 1)]
