import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecpe.eval import corpora
from ecpe.eval.metrics import PairCounts
from tests.support.oracle import chat, oracle

pairs = st.frozensets(st.tuples(st.integers(1, 4), st.integers(1, 4)))


def counted(documents):
    counts = PairCounts()
    for gold, predicted in documents:
        counts.add(gold, predicted)
    return counts


@given(st.lists(st.tuples(pairs, pairs)))
def test_properties_of_the_pair_metrics(documents):
    counts, swapped = counted(documents), counted((b, a) for a, b in documents)
    p, r = counts.precision, counts.recall
    assert counts.f1 * (p + r) == pytest.approx(2 * p * r)
    assert (swapped.precision, swapped.recall) == (r, p)
    assert counted((gold, [*found, *found]) for gold, found in documents) == counts
    assert counted((gold, gold) for gold, _ in documents).f1 == (100 if counts.gold else 0)


def labelled(id, *keys):
    return chat(id) | {"pairs": [{"emotion_unit": i, "cause_unit": j} for i, j in keys]}


def test_a_failed_documents_pairs_count_as_missed(cli, server, jsonl):
    server.answer = lambda body: "?" if "(bad/" in json.dumps(body) else oracle(body)
    path = jsonl([labelled("a", (3, 2), (3, 3)), labelled("b"), labelled("bad", (3, 2))])
    done = cli("eval", path, "--json", *server.flags)
    scores = json.loads(done.stdout)
    expected = {"precision": 50, "recall": 33.33, "f1": 40, "gold": 3, "predicted": 2, "correct": 1}
    assert (expected | {"documents": 3, "failed": 1}).items() <= scores.items()
    assert (scores["baseline"]["self"]["f1"], done.exit_code) == (13.33, 1)
    assert "self (baseline)" in cli("eval", path, *server.flags).stdout


def test_a_larger_limit_holds_the_smaller_sample(cli, jsonl):
    path, samples = jsonl(labelled(n) for n in range(50)), []
    for limit in (5, 10):
        cli("eval", path, "--method", "self", "--limit", limit, "-o", "run")
        lines = Path("run/results.jsonl").read_text().splitlines()
        samples.append({json.loads(line)["id"] for line in lines})
    assert samples[0] < samples[1] != set(map(str, range(10)))


@pytest.mark.parametrize(
    ("record", "cause"),
    [(labelled("a", (3, 5)), "(3, 5) lies outside"), (chat("a"), "pairs: Field required")],
)
def test_bad_labels_name_their_line(cli, jsonl, record, cause):
    done = cli("eval", jsonl([labelled("ok"), record]), "--method", "self")
    assert (done.exit_code, "line 2" in done.stderr, cause in done.stderr) == (2, True, True)


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def test_the_corpora_quirks_on_small_files():
    ecf = "4 1\n\n1 | Mr X | joy | Hi ! | S1\n"
    ecf += "9 2\n(2,1)\n1 | A | neutral | a | S\n2 | B | fear | b | S\n"
    write("ecf/test.txt", ecf)
    assert [e.pairs for e in corpora.load("ecf", "test", Path())] == [set(), {(2, 1)}]

    turn = {"turn": 1, "speaker": "A", "utterance": "a", "emotion": "happines"}
    turn["expanded emotion cause evidence"] = [1, "b", 1]
    write("reccon/dailydialog_test.json", json.dumps({"tr_1": [[turn]]}))
    [example] = corpora.load("reccon", "test", Path())
    assert (example.pairs, example.emotions) == ({(1, 1)}, ("happiness",))

    write("ecpe_zh/fold2_test.txt", "7 1\n (1,1), (1,1)\n1,disgust&anger,恨,他 很 生气, 真的\n")
    [example] = corpora.load("ecpe_zh", "test", Path(), fold=2)
    assert (example.document.unit(1).text, example.emotions) == ("他很生气,真的", ("disgust",))


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("ecf", "--data-dir"),
        ("reccon --data-dir .", "dailydialog_test.json"),
        ("ecf --data-dir .", "cut short"),
        ("ecpe_zh --split dev", "no dev split"),
        ("friends", "Name one of ecf"),
    ],
)
def test_a_missing_or_damaged_corpus(cli, arguments, remedy):
    write("ecf/test.txt", "1 3\n\n1 | A | joy | a | S\n")
    done = cli("eval", *arguments.split())
    assert (done.exit_code, remedy in done.stderr) == (2, True)


@pytest.mark.parametrize(("corpus", "gold", "f1"), [("ecf", 1873, 43.12), ("reccon", 1767, 32.02)])
def test_the_self_baseline_gives_the_published_counts(cli, data_dir, corpus, gold, f1):
    done = cli(
        "eval", corpus, "--split", "test", "--method", "self", "--json", "--data-dir", data_dir
    )
    scores = json.loads(done.stdout)
    assert (scores["gold"], scores["f1"]) == (gold, f1)


@pytest.mark.parametrize(
    ("corpus", "documents", "pair_count"),
    [
        ("ecf", [1001, 112, 261], 9794),
        ("reccon", [834, 47, 225], 9124),
        ("ecpe_en", [2275, 284, 284], 3215),
    ],
)
def test_every_split_has_its_documents(data_dir, corpus, documents, pair_count):
    splits = [corpora.load(corpus, split, data_dir) for split in corpora.Split]
    assert list(map(len, splits)) == documents
    assert sum(len(example.pairs) for split in splits for example in split) == pair_count


def test_the_chinese_folds_hold_every_document(data_dir):
    folds = [corpora.load("ecpe_zh", corpora.Split.TEST, data_dir, fold) for fold in range(1, 11)]
    assert sum(map(len, folds)) == 1946
    assert len(corpora.load("ecpe_zh", corpora.Split.TRAIN, data_dir)) == 1945 - len(folds[0])
