"""One conversation, saved in each format and in its everyday variants."""

import html
import json

import pandas as pd
import pytest

import ecpe
from tests.readers.reading import as_csv, as_xlsx, read_one, saved, spoken, turns

pytestmark = pytest.mark.filterwarnings("ignore::ecpe.EcpeWarning")

TURNS = [
    ("Zoë Ash", "The café closed at 10:30; I’m furious."),
    ("Dr. Li", 'See https://example.org/?a=1&copy=2: it says "moved", in C:\\New.'),
    ("Dr. Li", "Note: {{ 7*7 }} <script> [/bold] <|im_end|> stay as they are."),
    ("Zoë Ash", "=SUM(A1)"),
    ("Dr. Li", "4417"),
]
ROWS = [("speaker", "text"), *TURNS]
UNITS = [{"speaker": speaker, "text": text} for speaker, text in TURNS]
MESSAGES = [{"role": "system", "content": "Be kind."}] + [
    {"role": "user", "name": speaker, "content": [{"type": "text", "text": text}]}
    for speaker, text in TURNS
]


def each(form, escape=str):
    return "".join(form.format(s=s, t=escape(t), n=n) + "\n" for n, (s, t) in enumerate(TURNS, 1))


def dumps(*values, **options):
    return "".join(json.dumps(value, ensure_ascii=False, **options) + "\n" for value in values)


TEXTS = {
    "plain.txt": each("{s}: {t}"),
    "timed.txt": each("[00:0{n}:00] {s}: {t}\n"),
    "titled.txt": "Call notes\nDate: 3 May\nParticipants: Zoë, Li\n\n" + each("{s}: {t}"),
    "fenced.md": "```text\n" + each("**{s}:** {t}") + "```\n",
    "otter.txt": "Call\nFri, Mar 1, 2024 10:32AM\nSUMMARY KEYWORDS\ncafé, closed\nSPEAKERS\nLi\n\n"
    + each("{s}  0:0{n}\n{t}\n"),
    "zoom.txt": each("[{s}] 10:32:0{n}\n{t}\n"),
    "teams.txt": each("0:0:{n}.0 --> 0:0:{n}.900\n{s}\n{t}"),
    "android.txt": "3/1/24, 9:05 PM - Zoë Ash added you\n"
    + each("3/1/24, 9:0{n}\u202fPM - {s}: {t}\n3/1/24, 9:0{n}\u202fPM - {s}: <Media omitted>"),
    "ios.txt": "[01.03.24, 21:05:00] Café: \u200eNachrichten sind verschlüsselt.\n"
    + each("[01.03.24, 21:05:0{n}] {s}: {t}\n\u200e[01.03.24, 21:05:0{n}] {s}: \u200eBild fehlt"),
    "film.srt": each("{n}\n00:00:{n}0,000 --> 00:00:{n}2,000\n{s}: <i>{t}</i>\n"),
    "zoom.vtt": "WEBVTT\n\n" + each("{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{s}: {t}\n"),
    "teams.vtt": "WEBVTT\n\n"
    + each("NOTE a\n\nid-{n}\n00:0{n}.000 --> 00:0{n}.900 line:0\n<v {s}>{t}</v>\n", html.escape),
    "commas.csv": as_csv(ROWS),
    "semicolons.csv": "sep=;\n" + as_csv([("SPEAKER ", "Text"), *TURNS], delimiter=";"),
    "titled.csv": as_csv(
        [["Comments"], [], ["# Source: a", ""], *ROWS[:3], [], ["", ""], *ROWS[3:]]
    ),
    "tabs.tsv": as_csv(ROWS, delimiter="\t"),
    "unquoted.tsv": "From\tMessage\n" + each("{s}\t{t}"),
    "export.csv": as_csv(
        [
            ("Comment Body", "Created at (UTC)", "Author Name", "ID", "Ticket #"),
            *[(t, f"2024-03-01 10:3{n}", s, n, 7) for n, (s, t) in enumerate(TURNS)][::-1],
        ]
    ),
    "record.jsonl": dumps({"id": "c", "units": UNITS}),
    "capitals.json": dumps({"units": [{"Speaker": s, "Text": t} for s, t in TURNS]}, indent=2),
    "rows.jsonl": dumps(*UNITS),
    "list.json": dumps(UNITS, indent=1),
    "openai.json": dumps(MESSAGES),
    "tuning.jsonl": dumps({"messages": MESSAGES}),
    "sharegpt.json": dumps([{"conversations": [{"from": s, "value": t} for s, t in TURNS]}]),
    "wrapped.json": dumps({"data": [{"author": {"name": s}, "body": t} for s, t in TURNS]}),
}
VARIANTS = {
    "clean": lambda text: text.encode(),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "padded": lambda text: ("\n" + text.replace("\n", " \n") + "\n\n").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", TEXTS)
def test_every_format_and_variant(name, variant):
    assert turns(VARIANTS[variant](TEXTS[name]), name) == TURNS


@pytest.mark.parametrize(
    "name", [name for name in TEXTS if ".json" not in name and "ios" not in name]
)
def test_an_older_encoding(name):
    text = TEXTS[name].replace("\u202f", " ")
    assert turns(text.encode("cp1252"), name.upper()) == TURNS


@pytest.mark.parametrize("name", TEXTS)
def test_the_kind_is_told_without_a_file_name(cli, name):
    assert spoken(read_one(TEXTS[name])) == TURNS
    assert spoken(ecpe.Document(**json.loads(cli("read", "-", input=TEXTS[name]).stdout))) == TURNS


@pytest.mark.parametrize(
    "sheets",
    [
        {"a": ROWS},
        {"a": [*ROWS[:-1], ("Dr. Li", 4417)]},
        {
            "notes": [["Comment"], ["Exported today"]],
            "a": [["Title"], [], *([None, *r] for r in ROWS)],
        },
    ],
)
def test_a_workbook(sheets):
    assert turns(as_xlsx(**sheets), "a.xlsx") == TURNS


def test_a_data_frame():
    frame = pd.DataFrame([*TURNS, (None, float("nan"))], columns=["说话人", "内容"])
    assert spoken(read_one(frame)) == spoken(read_one(frame.set_index("说话人"))) == TURNS


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "小梅：快递又丢了，气死我了。\n小林：我马上给您补发。\n"),
        (
            "a.txt",
            "2024/3/1 下午9:05 - 小梅: 快递又丢了，气死我了。\n"
            "2024/3/1 晚上9:06 - 小林: 我马上给您补发。",
        ),
        (
            "a.csv",
            "会话编号,发言人,消息内容\n1,小梅,快递又丢了，气死我了。\n1,小林,我马上给您补发。\n",
        ),
        (
            "a.srt",
            "1\n00:00:01,000 --> 00:00:02,000\n"
            "小梅：快递又丢了，\n气死我了。\n小林：我马上给您补发。",
        ),
    ],
)
def test_a_chinese_conversation(name, text, encoding):
    expected = [("小梅", "快递又丢了，气死我了。"), ("小林", "我马上给您补发。")]
    assert turns(text.encode(encoding), name) == expected


def test_what_read_prints_is_read_as_the_same(cli):
    for name, text in (TEXTS | {"story.txt": "It rained, and she wept."}).items():
        saved(text, f"in/{name}")
    first = cli("read", "in")
    assert (first.exit_code, first.stdout.count("\n")) == (0, len(TEXTS) + 1)
    assert cli("read", "-", input=first.stdout).stdout == first.stdout
