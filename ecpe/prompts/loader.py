"""Rendering templates, with the user's text kept as text."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from jinja2 import FileSystemLoader, StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ecpe.schema import Document, Unit
from ecpe.scripts import HAN, scripts_of

Language = Literal["en", "zh"]

TEMPLATES = Path(__file__).parent / "templates"
# Servers such as llama.cpp and vLLM turn these into control tokens wherever they stand.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|\uff5c]|/?(?:s|bos|eos|pad|think|tool_\w+|\w+_of_\w+)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_\w+|gMASK)\])"
)


def language_of(document: Document) -> Language:
    return "zh" if HAN in scripts_of(document.units) else "en"


def inert(text: str) -> str:
    """Text that can pose neither as another numbered line nor as a chat template's marker."""
    return _CONTROL_TOKEN.sub("\\g<0>\u200b", " ".join(text.split()))


@dataclass(frozen=True)
class Prompts:
    """Templates in one language. English stands in for a template that the language lacks."""

    language: Language = "en"

    def render(self, name: str, **variables: Any) -> str:
        return _template(self.language, name).render(variables).strip()

    def lines(self, document: Document) -> list[str]:
        """Each unit as prompts show it."""
        return [self.render("common/unit", unit=_inert_unit(unit)) for unit in document.units]


@cache
def prompts_hash() -> str:
    digest = hashlib.sha256()
    for path in sorted(TEMPLATES.rglob("*.j2")):
        digest.update(
            f"{path.relative_to(TEMPLATES).as_posix()}\0{path.read_text('utf-8')}".encode()
        )
    return digest.hexdigest()


def _inert_unit(unit: Unit) -> dict[str, Any]:
    return {"n": unit.n, "speaker": inert(unit.speaker or ""), "text": inert(unit.text)}


@cache
def _template(language: Language, name: str) -> Template:
    return _environment(language).get_template(f"{name}.j2")


@cache
def _environment(language: Language) -> ImmutableSandboxedEnvironment:
    return ImmutableSandboxedEnvironment(
        loader=FileSystemLoader([TEMPLATES / language, TEMPLATES / "en"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
