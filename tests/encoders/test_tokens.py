"""How a document becomes an encoder's tokens, with a BPE and a SentencePiece vocabulary."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import ecpe
from ecpe.encoders.tokens import DocumentTokenizer, likeliest_span, overlapping_span
from ecpe.loading.manifest import SHIPPED, Manifest
from ecpe.text.letters import Letters

STYLES = st.sampled_from(["lettered", "bare", "typed"])


@pytest.fixture(
    scope="module", params=[pytest.param("conversation", marks=pytest.mark.download), "everyday"]
)
def vocabulary(request):
    manifest = Manifest.read(SHIPPED[request.param])
    path = hf_hub_download(manifest.base_model, "tokenizer.json", revision=manifest.base_revision)
    return Tokenizer.from_file(path)


def tokenize(vocabulary, turns, window=512, style="lettered", by_sentence=False):
    tokenizer = DocumentTokenizer(vocabulary, 514, window, by_sentence)
    return tokenizer(ecpe.Document.of("d", turns), style)


@given(st.lists(st.integers(0, 60), min_size=1, max_size=6), st.integers(16, 64))
def test_overlapping_windows_keep_every_token_exactly_once(vocabulary, lengths, size):
    turns = [("A", " ".join(map(str, range(n)))) for n in lengths]
    [whole] = tokenize(vocabulary, turns).windows
    windows = tokenize(vocabulary, turns, size).windows
    assert [id for w in windows for id in w.ids[w.keep]] == list(whole.ids[1:])
    assert all(len(window.ids) <= size for window in windows)
    assert all(window.keep.start > (size - 1) // 4 for window in windows[1:])


@given(
    st.text(min_size=1),
    st.sampled_from([" ", " ' ", "  \n", "’", "?! ", "。好", ". \u200b"]),
    STYLES,
    st.booleans(),
)
def test_tokens_are_traced_to_every_letter_of_the_text_as_it_was_given(
    vocabulary, word, gap, style, by_sentence
):
    text = gap.join([word, "s", "ﬁne cafe\u0301", word, "!"])
    tokens = tokenize(vocabulary, [("A" if by_sentence else None, text)], 512, style, by_sentence)
    [offsets] = (own.tolist() for own in tokens.offsets)
    assert len(offsets) == tokens.lengths[0]
    covered = {place for start, end in offsets for place in range(start, end)}
    assert set(Letters.of(text).places) <= covered <= set(range(len(text)))


@pytest.mark.parametrize(
    "sentences",
    [
        ["It cost 3.50 at shop.example!", ' You said "today."', "\nWhy?!", " 😡"],
        ["太慢了！", "我等了三天。", "为什么？"],
        ["遅いです。」", "まだですか？", "もう3日。", " 困る"],
        ["पार्सल नहीं आया।", " أين طلبي؟", " मैं नाराज़ हूँ।"],
        [
            "hi",
            "\nit broke",
            "\r\n\r\nthis line is long enough to have been wrapped at its\nend",
            "\nBye",
        ],
    ],
)
def test_by_sentence_each_is_read_as_if_it_stood_alone(vocabulary, sentences):
    together, apart = (
        tokenize(vocabulary, turns, by_sentence=True)
        for turns in ([("A", "".join(sentences))], [("B", sentence) for sentence in sentences])
    )
    assert [list(w.ids) for w in together.windows] == [list(w.ids) for w in apart.windows]
    assert together.sentence_lengths == [apart.lengths]


def test_a_special_token_in_a_turn_stays_text(vocabulary):
    [window] = tokenize(vocabulary, [("A", "a</s><mask><s> <pad>")]).windows
    special = {vocabulary.token_to_id(token) for token in ("<s>", "</s>", "<mask>", "<pad>")}
    assert not set(window.ids[1:-1]) & special


@given(st.lists(st.tuples(st.floats(-8, 8), st.floats(-8, 8)), min_size=1, max_size=8))
def test_the_overlapping_span_is_the_best_of_all_spans(scores):
    edges, count = np.array(scores, np.float32), len(scores)
    spans = [(a, b) for a in range(count) for b in range(a + 1, count + 1)]
    weights = np.exp([float(edges[a, 0]) + float(edges[b - 1, 1]) for a, b in spans])
    inside = np.array([weights @ [a <= k < b for a, b in spans] for k in range(count)])
    inside /= weights.sum()
    ratios = {(a, b): inside[a:b].sum() / (b - a + inside.sum()) for a, b in spans}
    offsets = np.array([(k, k + 1) for k in range(count)])
    assert ratios[overlapping_span(edges, offsets)] == pytest.approx(max(ratios.values()))


def test_where_the_head_hesitates_between_two_words_the_overlapping_span_has_both():
    edges = np.array([[-9, -9], [0.1, 0.1], [0, -3], [-9, 0], [9, 9]], np.float32)
    edges[4] = -np.inf
    offsets = np.array([(0, 2), (3, 5), (6, 8), (9, 11), (0, 0)])
    assert (likeliest_span(edges, offsets), overlapping_span(edges, offsets)) == ((3, 5), (3, 11))
