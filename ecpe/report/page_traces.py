"""Traces for the report. Prompts repeat their document, so they are compressed, and limited."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from ecpe.schema import Event, Result

_EACH_END = 500_000  # characters kept from the start of a document's trace, and from its end
# For the whole report. Failures have room of their own, since theirs are the traces people read.
_ROOM = {"ok": 16_000_000, "failed": 4_000_000}


class Traces:
    def __init__(self) -> None:
        self._room = dict(_ROOM)

    def packed(self, result: Result) -> dict[str, Any]:
        """The number of events, and while there is room, those kept. `web/trace.js` reads it."""
        if not result.trace or self._room[result.status] <= 0:
            return {"events": len(result.trace)}
        numbered = list(enumerate(result.trace, 1))
        first = list(_as_many_as_fit(numbered))
        last = list(_as_many_as_fit(reversed(numbered[len(first) :])))
        kept = f"[{','.join([*first, *reversed(last)])}]".encode(errors="replace")
        trace = base64.b64encode(zlib.compress(kept)).decode()
        self._room[result.status] -= len(trace)
        return {"events": len(result.trace), "trace": trace}


def _as_many_as_fit(events: Iterable[tuple[int, Event]]) -> Iterator[str]:
    room = _EACH_END
    for number, event in events:
        if room <= 0:
            return
        shown = json.dumps([number, event.step, event.kind, [*_fields(event)]], ensure_ascii=False)
        room -= len(shown)
        yield shown


def _fields(event: Event) -> Iterator[tuple[str, str]]:
    for name, value in event.detail.items():
        if name == "messages" and _is_chat(value):
            yield from ((str(message["role"]), _text(message["content"])) for message in value)
        elif value not in (None, ""):
            yield name, _text(value)


def _is_chat(value: object) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(message, dict) and message.keys() >= {"role", "content"} for message in value
    )


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
