"""The docs' Python examples run, their commands parse, and their links lead somewhere."""

import re
import shlex

import pytest

from ecpe.runs.settings import Settings
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "ecpe/models").rglob("*.md")]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text("utf-8"))]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: str(len(code)))
def test_a_python_example_runs(code):
    exec(code, {})


def test_every_command_shown_has_those_flags(cli):
    script = "".join(blocks("sh")).replace("\\\n", " ")
    commands = re.findall(r"^(?:\.venv/bin/)?ecpe ([^#<\n]*)", script, re.MULTILINE)
    assert len(commands) > 10
    assert [c for c in commands if cli(*shlex.split(c), "--help").exit_code] == []


def test_every_setting_is_listed():
    usage = (ROOT / "docs/usage.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in usage] == []


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
