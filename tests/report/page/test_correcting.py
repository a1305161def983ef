"""Correcting pairs in the page, and the files that it gives."""

import csv
import io
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import ecpe
from tests.conftest import ROOT
from tests.report.page.driving import choose, downloaded, keys, press, texts
from tests.report.samples import BROKEN, CALM, EVERY_KIND, HELMET, HOSTILE, PARCEL, result, save

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]
CORRECTING = "#d1?correct=1&order=file"
STORED_IN_FORMAT_1 = [
    "ecpe corrections 1 5ef2c71f34885fb2c13305c91aea17d45ddfcea10808da10ba63342a6dc028ab 1",
    '{"emotions":[[3,"frustration"],[1,"fear"]],"pairs":[[3,2,35,44],[3,1,0,5]],"isChecked":true}',
]


def typed(page, *names):
    for name in names:
        page.keyboard.press(name)


def load(page, path):
    with page.expect_file_chooser() as chooser:
        press(page, "Load labels")
    chooser.value.set_files(path)
    expect(page.locator("#message")).to_contain_text("oaded")
    return page.inner_text("#message")


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def test_a_mouse_rejects_changes_and_adds_and_a_reload_keeps_it(reported):
    page = reported(EVERY_KIND, view="#d1")
    press(page, "Correct")
    page.locator("[data-n='5']").get_by_role("button", name="Reject").click()
    page.locator("[data-n='3']").get_by_role("button", name="Change").click()
    page.select_option(".editor select >> nth=0", label="Another…")
    page.get_by_label("Its name").fill("Frustration")
    page.get_by_label("Words of the cause").fill("on monday")
    press(page, "Save")
    press(page, "Add a pair to turn 1")
    page.select_option(".editor select >> nth=0", "fear")
    page.dblclick(".source", position={"x": 20, "y": 15})
    press(page, "Save")
    press(page, "Mark as checked")
    page.reload()
    assert texts(page, "#reader mark") == ["Where", "on Monday"]

    [example] = ecpe.load(downloaded(page, "labels"))
    assert example.emotions == ("fear", "neutral", "frustration", "neutral", "neutral")
    assert example.pairs == {(1, 1), (3, 2)}
    words = {example.document.unit(j).text[start:end] for _, j, start, end in example.spans}
    assert words == {"Where", "on Monday"}  # which follows three emoji

    press(page, "Undo all")
    assert keys(page) == [(3, 2), (5, 4)]


def test_the_keyboard_alone_corrects_and_only_checked_documents_are_given(reported):
    page = reported([HELMET, CALM, PARCEL], view=CORRECTING)
    typed(page, "j", "j", "x")
    assert keys(page) == []
    typed(page, "u", "j", "j", "e", "Tab", "ArrowDown", "Tab", "Enter", "c", "n")  # its own cause
    typed(page, "c", "n")
    typed(page, "j", "a", "f", "Tab", "Tab", "Enter")
    assert keys(page) == [(1, 1), (3, 2), (5, 4)]
    examples = ecpe.load(downloaded(page, "labels"))
    assert {e.document.id: e.pairs for e in examples} == {"helmet": {(2, 2)}, "calm": set()}
    assert "1 conversation that you changed but did not mark" in page.inner_text("#message")


TWO_MINDS = result(
    "two",
    ["Ben: It is lost.", "Ben: You pay again.", "Ana: No! What now?"],
    [(3, 1, "anger", 0.9, "lost"), (3, 2, "fear", 0.8)],
)


def labels_of(page):
    [record] = map(json.loads, downloaded(page, "labels").read_text("utf-8").splitlines())
    return record["units"][2].get("emotion"), record["pairs"]


def reject(page, pair):
    page.locator(f".causes [data-pairs='{pair}']").get_by_role("button", name="Reject").click()


@pytest.fixture
def two_tabs(cli, browser):
    """One report, open for correcting in two tabs that share their storage."""
    cli("report", save(Path("run"), [PARCEL]), "--themes", 0)
    with browser.new_context(offline=True) as window:
        one, other = window.new_page(), window.new_page()
        for page in (one, other):
            page.goto(Path("run/report.html").resolve().as_uri() + CORRECTING)
        yield one, other


def test_the_keys_go_on_working_after_a_correction_in_another_tab(two_tabs):
    one, other = two_tabs
    other.focus('.causes li[data-pairs="5.4"]')
    reject(one, "3.2")
    expect(other.locator(".causes li")).to_have_count(1)
    other.keyboard.press("x")
    expect(one.locator(".causes li")).to_have_count(0)
    one.keyboard.press("c")
    expect(other.locator("#check")).to_have_text("✓ Checked")


def test_undo_takes_back_one_step_of_its_own_tab_and_can_itself_be_undone(two_tabs):
    one, other = two_tabs
    press(other, "Add a pair to turn 1")
    other.select_option(".editor select >> nth=0", "joy")
    reject(one, "3.2")
    expect(other.locator(".causes li")).to_have_count(1)
    press(other, "Save")  # from a form that was opened before the rejection
    press(other, "Mark as checked")
    expect(one.locator("#check")).to_have_text("✓ Checked")
    assert keys(one) == [(1, 1), (5, 4)]
    assert "with your corrections" in one.inner_text("#threshold-note")

    one.get_by_role("button", name="Undo", exact=True).dblclick()
    both = [(1, 1), (3, 2), (5, 4)]
    assert (keys(one), one.inner_text("#check")) == (both, "✓ Checked")
    for name, left in [
        ("Redo", [(1, 1), (5, 4)]),
        ("Undo", both),
        ("Undo all", [(3, 2), (5, 4)]),
        ("Undo", both),
    ]:
        press(one, name)
        assert keys(one) == left, name
    other.reload()
    assert (keys(other), other.inner_text("#check")) == (both, "✓ Checked")


def test_only_what_was_meant_changes(reported):
    page = reported([TWO_MINDS], view=CORRECTING)
    press(page, "Add a pair to turn 3")
    page.select_option(".editor select >> nth=1", "1")
    press(page, "Save")  # refused, as the pair is there
    press(page, "Mark as checked")
    assert page.input_value(".editor select >> nth=1") == "1"
    own = [
        {"emotion_unit": 3, "cause_unit": 1, "span": [6, 10]},
        {"emotion_unit": 3, "cause_unit": 2, "emotion": "fear"},
    ]
    assert labels_of(page) == ("anger", own)
    assert ecpe.load("labels.jsonl")[0].emotions[2] == "anger"

    page.select_option(".editor select >> nth=1", "3")
    page.select_option(".editor select >> nth=0", label="Another…")
    for name, is_refused in (("None.", True), ("worry", False)):
        page.get_by_label("Its name").fill(name)
        press(page, "Save")
        assert page.is_visible(".editor") == is_refused
    page.reload()
    added = {"emotion_unit": 3, "cause_unit": 3, "emotion": "worry"}
    assert labels_of(page) == ("anger", [*own, added])

    page.locator(".causes [data-pairs='3.1']").get_by_role("button", name="Reject").dblclick()
    assert keys(page) == [(3, 2), (3, 3)]
    typed(page, "j", "x", "x")
    assert len(keys(page)) == 1


def test_older_labels_fill_the_gaps_and_replace_work_only_when_asked(reported):
    page = reported([PARCEL, HELMET], view=CORRECTING)
    typed(page, "j", "c", "n", "c")
    older = downloaded(page, "labels")
    press(page, "Undo all")
    typed(page, "p")
    reject(page, "5.4")
    said = load(page, older)
    assert ("Loaded 1 checked" in said, "(parcel)" in said, keys(page)) == (True, True, [(3, 2)])
    press(page, "Use the file's instead")
    assert keys(page) == [(3, 2), (5, 4)]
    press(page, "Undo")
    assert (keys(page), page.inner_text("#download-labels")) == ([(3, 2)], "Download labels (2)")


def test_corrections_that_the_first_format_stored_open(reported):
    page = reported([PARCEL], view=CORRECTING)
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", STORED_IN_FORMAT_1)
    page.reload()
    [example] = ecpe.load(downloaded(page, "labels"))
    assert example.emotions == ("fear", "neutral", "frustration", "neutral", "neutral")
    assert (example.pairs, texts(page, "#reader mark")) == (
        {(3, 2), (3, 1)},
        ["Where", "on Monday"],
    )


def test_checking_vouches_for_the_pairs_that_the_filters_hide_too(reported):
    page = reported([PARCEL], view=f"{CORRECTING}&emotion=joy")
    assert keys(page) == [(3, 2), (5, 4)]
    press(page, "Mark as checked")
    assert ecpe.load(downloaded(page, "labels"))[0].pairs == {(3, 2), (5, 4)}


def test_words_that_are_not_in_the_cause_are_refused(reported):
    page = reported([HELMET], view=CORRECTING)
    press(page, "Change")
    page.get_by_label("Words of the cause").fill("the weather")
    press(page, "Save")
    assert (page.is_visible(".editor"), texts(page, ".text mark")) == (
        True,
        ["The courier lost it"],
    )


def test_a_failed_document_cannot_be_checked_as_calm(reported):
    page = reported([BROKEN], view=CORRECTING)
    typed(page, "c", "j", "a")
    press(page, "Download labels")
    assert "Nothing is checked" in page.inner_text("#message")


def test_labels_load_into_their_own_report_and_no_other(cli, reported, opened):
    page = reported([PARCEL, HELMET], view=CORRECTING)
    page.locator("[data-n='5']").get_by_role("button", name="Reject").click()
    press(page, "Mark as checked")
    labels = downloaded(page, "labels")

    colleague = opened("run/report.html", CORRECTING)
    assert "a model's result" in load(colleague, "run/results.jsonl")
    colleague.reload()
    assert "Loaded 1 checked" in load(colleague, labels)
    assert (keys(colleague), texts(colleague, "mark")) == ([(3, 2)], ["the courier lost it 😞"])

    # The same file, ids and browser, but other text.
    Path("other.jsonl").write_text(PARCEL.model_dump_json().replace("Monday", "Friday"), "utf-8")
    cli("report", "other.jsonl", "-o", "run/report.html")
    page.reload()
    assert "made for another report" in load(page, labels)
    assert keys(page) == [(3, 2), (5, 4)]


def test_a_browser_that_keeps_nothing_says_so(reported):
    page = reported([PARCEL], view=CORRECTING)
    page.evaluate("""() => {
        for (let size = 1 << 22, k = 0; size; k++) {
            try { localStorage.setItem(k, "x".repeat(size)); } catch { size >>= 1; }
        }
    }""")
    press(page, "Mark as checked")
    expect(page.locator("#unsaved")).to_be_visible()
    assert len(ecpe.load(downloaded(page, "labels"))) == 1


def test_the_csv_is_the_commands_own_cell_for_cell(cli, reported):
    risky = [
        "=1+1",
        " @SUM(A1)",
        "＝cmd|x",
        "a;=b\r\n- milk\n-f(x)",
        "\tx",
        '"+1",',
        "\x1b\u202e",
        *HOSTILE,
    ]
    odd = [
        result(text, [("A", text)], [(1, 1, text, 0.75)]).model_copy(
            update={"meta": {"=name": text, "score": "5"}, "warnings": (text, "Two.")}
        )
        for text in risky
    ]
    page = reported([*odd, *EVERY_KIND], view="#?order=file")
    cli("report", "run", "-o", "own.csv")
    given, own = (rows(f.read_bytes().decode()) for f in (downloaded(page, "CSV"), Path("own.csv")))
    assert {row.pop("checked") for row in given} == {"no"}
    assert given == own


def test_the_csv_has_the_filtered_rows_as_they_were_corrected(reported):
    page = reported(EVERY_KIND, view=CORRECTING)
    page.locator("[data-n='3']").get_by_role("button", name="Reject").click()
    choose(page, emotion="anger")
    assert [row["document"] for row in rows(downloaded(page, "CSV").read_text("utf-8"))] == [
        "helmet"
    ]


def test_demos_and_optimize_take_the_labels_as_they_are(cli, reported, server):
    chats = [[f"Ben: Order {n} is lost.", f"Ana: I waited {n} days."] for n in range(16)]
    found = [(2, 1, "frustration", 0.9, "is lost")]
    page = reported([result(str(n), chat, found) for n, chat in enumerate(chats)], view=CORRECTING)
    typed(page, "j", *"cn" * 16)
    labels = downloaded(page, "labels")
    done = cli("demos", "build", labels, "--shots", 1, "-o", "demos.json")
    assert done.exit_code == 0, done.stderr
    assert "frustration" in Path("demos.json").read_text()
    done = cli("optimize", labels, "--method", "naive", "--rounds", 1, "-o", "new", *server.flags)
    assert done.exit_code == 0, done.stderr


@pytest.mark.torch
def test_corrected_pairs_teach_a_model_that_then_extracts(cli, opened):
    cli("extract", ROOT / "examples/chats.csv", "--run-dir", "run")
    cli("report", "run", "--themes", 0)
    page = opened("run/report.html", CORRECTING)
    for _ in range(12):
        angry = page.locator(".turn:has(.causes .badge:has-text('anger'))")
        for _ in range(angry.count()):
            angry.first.get_by_role("button", name="Change").first.click()
            page.select_option(".editor select >> nth=0", label="Another…")
            page.get_by_label("Its name").fill("frustration")
            press(page, "Save")
        press(page, "Mark as checked")
        typed(page, "n")
    labels = downloaded(page, "labels")

    assert json.loads(cli("eval", labels, "--json").stdout)["f1"] == 100  # only names were changed
    done = cli("train", "cascade", labels, "--base", "embedded", "-o", "taught")
    assert done.exit_code == 0, done.stderr
    Path("new.txt").write_text("Ben: Your order is delayed again.\nAna: Again? I am furious.")
    found = json.loads(
        cli("extract", "new.txt", "--model", "hf:taught", "--format", "jsonl").stdout
    )
    assert {(p["emotion_unit"], p["emotion"]) for p in found["pairs"]} == {(2, "frustration")}
