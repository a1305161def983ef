"""SRT and WebVTT. A cue is what fits the screen, so a turn may take several, or share one."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pysubs2

from ecpe.readers.lines import FINISHED, INVISIBLE, Line, speakers_among
from ecpe.readers.reading import Reading, Turn
from ecpe.readers.transcript import NAMED
from ecpe.schema import Document

_TIME = r"(?:\d{1,2}:)?\d\d:\d\d[.,]\d{2,3}"
_TIMING = re.compile(rf"({_TIME})\s*-->\s*({_TIME})")
_ROLLING = re.compile(rf"<{_TIME}><c>")  # automatic captions, which show each line twice
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})?\s([^<>]{1,200})>")
_STYLE = re.compile(
    rf"</?(?:[ibusc]|font|lang|ruby|rt)(?:[.\s][^<>]{{0,200}})?>|</v>|<{_TIME}>"
    r"|\{\\[^{}]{0,200}\}",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_ANOTHER_VOICE = re.compile(r">>+\s*|[-–—](?![\d-])\s*")
# pysubs2 would take `C:\New` for a line break, and a line with two times in it for a cue.
_PROTECTED = str.maketrans({"\\": "&#92;", ":": "&#58;"})
_PAUSE_MILLISECONDS = 3000
_LONGEST_SENTENCE = 300  # automatic captions have no full stops
_NAMED_SHARE = 0.2  # a film names only who is off the screen, and the next cue is someone else's


class _Piece(NamedTuple):
    place: str
    speaker: str | None
    text: str
    opens_cue: bool
    opens_turn: bool  # after a dash or a long pause


def are_subtitles(lines: list[Line]) -> bool:
    top = [line.text for line in lines[:2]]
    numbered = len(top) == 2 and top[0].isdigit() and _TIMING.match(top[1])
    return bool(numbered or (top and top[0].startswith("WEBVTT")))


def read_subtitles(lines: list[Line], reading: Reading) -> Document:
    pieces = list(_pieces(lines))
    if not pieces:
        raise reading.error(
            "there are no cues with text, like `00:01.000 --> 00:02.500` and a line."
        )
    pieces = _with_names(pieces)
    named = sum(1 for piece in pieces if piece.speaker)
    reading.note("subtitles" if named else "subtitles that name no speakers")
    names_carry = named >= _NAMED_SHARE * sum(piece.opens_cue for piece in pieces)
    return reading.document(_turns(pieces, names_carry))


def _turns(pieces: list[_Piece], names_carry: bool) -> Iterator[Turn]:
    first, said = pieces[0], [pieces[0].text]
    for piece in pieces[1:]:
        if _continues(first.speaker, said, piece, names_carry):
            wide = min(said[-1][-1:], piece.text[:1]) > "\u2e7f"  # Chinese has no spaces
            said += ["" if wide else " ", piece.text]
        else:
            yield Turn(first.place, first.speaker, "".join(said).strip())
            first, said = piece, [piece.text]
    yield Turn(first.place, first.speaker, "".join(said).strip())


def _continues(speaker: str | None, said: list[str], piece: _Piece, names_carry: bool) -> bool:
    if piece.opens_turn or piece.speaker not in (None, speaker):
        return False
    if not piece.speaker and (not piece.opens_cue or (speaker and names_carry)):
        return True
    runs_on = piece.speaker or piece.text[:1].islower() or said[-1].endswith((",", "，"))
    unfinished = runs_on and not (FINISHED.search(said[-1][-8:]) or said[-1].endswith(("-", "—")))
    return bool(unfinished) and sum(map(len, said)) < _LONGEST_SENTENCE


def _with_names(pieces: list[_Piece]) -> list[_Piece]:
    """Where there are no voice tags, `Name:` may open a cue."""
    if any(piece.speaker for piece in pieces):
        return pieces
    matches = [NAMED.fullmatch(piece.text) for piece in pieces]
    uses = Counter(
        match["speaker"]
        for piece, match in zip(pieces, matches, strict=True)
        if match and (piece.opens_cue or piece.opens_turn or not match["speaker"][0].islower())
    )
    speakers = speakers_among(uses.elements())
    named, cues = sum(uses[name] for name in speakers), sum(piece.opens_cue for piece in pieces)
    if named < min(cues, max(2, _NAMED_SHARE * cues)):  # too few to be a habit: `Listen: ...`
        speakers = {name for name in speakers if uses[name] > 1 or name.isupper()}
    return [
        piece._replace(speaker=match["speaker"], text=match["text"])
        if match and match["speaker"] in speakers
        else piece
        for piece, match in zip(pieces, matches, strict=True)
    ]


def _pieces(lines: list[Line]) -> Iterator[_Piece]:
    """Each line of each cue, cut again where the voice changes."""
    places, tidy = _as_plain_srt(lines)
    cues = pysubs2.SSAFile.from_string(tidy, "srt", keep_html_tags=True)
    end, voice_before = 0, None
    for place, cue in zip(places, cues, strict=True):
        paused, opens_cue, end = cue.start - end > _PAUSE_MILLISECONDS, True, cue.end
        for line in cue.text.split(r"\N"):
            parts = [None, *_VOICE.split(line)]
            for voice, marked in zip(parts[::2], parts[1::2], strict=True):
                voice_before = voice or voice_before
                if not (text := _unescaped(marked or "")):
                    continue
                dash = None if voice_before else _ANOTHER_VOICE.match(text)
                speaker, text = _unescaped(voice_before or ""), text[dash.end() if dash else 0 :]
                after_pause = paused and opens_cue and bool(speaker or NAMED.fullmatch(text))
                yield _Piece(place, speaker or None, text, opens_cue, bool(dash) or after_pause)
                opens_cue, voice_before = False, None


def _as_plain_srt(lines: list[Line]) -> tuple[list[str], str]:
    """pysubs2 reads WebVTT's notes and cue names as speech, and a last line of digits as a name."""
    webvtt = lines[0].text.startswith("WEBVTT")
    rolling = any(_ROLLING.search(line.text) for line in lines)
    places: list[str] = []
    tidy: list[str] = []
    in_cue, last = False, ""
    for k, line in enumerate(lines):
        if timing := _TIMING.match(line.text):
            start, end = ("0:" * (2 - time.count(":")) + time for time in timing.groups())
            places.append(line.place)
            tidy.append(f"\n0\n{start} --> {end}")
            in_cue = True
        elif in_cue:
            after_gap = line.number > lines[k - 1].number + 1
            above_cue = k + 1 < len(lines) and _TIMING.match(lines[k + 1].text)
            under_cue = _TIMING.match(lines[k - 1].text) and not after_gap
            if above_cue and not under_cue and not webvtt and line.text.isdigit():
                continue
            names_cue = above_cue and lines[k + 1].number == line.number + 1
            if webvtt and after_gap and (names_cue or line.text.startswith("NOTE")):
                in_cue = False
                continue
            text = _STYLE.sub("", line.text)
            if text and not (rolling and text == last):
                tidy.append(text.translate(_PROTECTED))
            last = text
    return places, "\n".join([*tidy, "\n0"])


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip(INVISIBLE).strip()
