"""The variables that each template is given, with a sample value to try it on."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from jinja2 import meta, nodes
from jinja2.filters import FILTERS

from ecpe.schema import LOCAL_REACH, NEUTRAL, Scope

_LABELS = [NEUTRAL, "anger", "disgust", "fear", "joy", "sadness", "surprise"]
_DOCUMENT = {
    "lines": [f"{n}. Ana: It was lost." for n in range(1, 13)],
    "conversation": True,
    "noun": "turn",
    "scope": Scope.LOCAL.value,
    "reach": LOCAL_REACH,
    "labels": _LABELS,
    "quotes": True,
}
_BRANCHES = [{"emotion": "anger", "unit": 6}, {"emotion": "fear", "unit": 8}]
_STEP = {"branches": _BRANCHES, "names_cause": False, "max_causes": 1}
_PAIR = {"target": 6, "candidate": 5}
_CAUSED = {"target": 6, "causes": [5]}
_PROBE = {"target": 6, "emotion": "anger", "candidates": [5, 6]}
_OWN: dict[str, dict[str, Any]] = {
    "common/retry": {"problem": "no_json", "detail": ""},
    "common/definitions": {"definitions": {"anger": "annoyance or blame"}},
    **{f"decc/{n}": _STEP for n in ("recognise", "locate", "analyse", "summarise")},
    **dict.fromkeys(("decc/branches", "decc/choice"), _STEP),
    "decc/explain": _CAUSED,
    "decc/plain_reasoning": _CAUSED,
    "gen/answer": {
        "json": "[]",
        "entries": [{"line": "1. No!", "emotion": "anger", "causes": [1]}],
    },
    "sel/question": {"target": 6},
    "sel/answer": {**_CAUSED, "text": "Again?", "emotion": "anger", "words": ["lost"]},
    "cascade/emotion": {"target": 6},
    **dict.fromkeys(("jud/question", "jud/lead", "cascade/cause", "cascade/cause_lead"), _PAIR),
    **{f"probe/{name}": _PROBE for name in ("given", "target", "candidates", "pair")},
    "themes/name": {"emotions": ["anger", "fear"]},
    "judge/question": {**_PAIR, "gold_target": 6, "gold_cause": 4},
}


def samples(template: str, declared: Mapping[str, Any] = {}) -> Iterator[dict[str, Any]]:
    """For a name such as `decc/locate`: one set of values for each kind of document and scope.

    A template that is not ours has the variables that its method `declared`.
    """
    if template == "common/unit":
        yield from ({"unit": {"n": 1, "speaker": who, "text": "Again?"}} for who in ("Ana", ""))
        return
    for conversation, noun in ((True, "turn"), (False, "clause")):
        for scope in Scope:
            kind = {"conversation": conversation, "noun": noun, "scope": scope.value}
            values = _DOCUMENT | kind | _OWN.get(template, dict(declared))
            yield values
            if "names_cause" in values:
                yield values | {"names_cause": True, "max_causes": 3}


def beside_the_documents(variables: Mapping[str, Any]) -> list[str]:
    return [name for name in variables if name not in _DOCUMENT]


def faults(
    tree: nodes.Template, given: Mapping[str, Any], files: Container[str]
) -> Iterator[tuple[int, str]]:
    """Unknown names and their lines, even in a branch that no sample takes."""
    names = list(tree.find_all(nodes.Name))
    assigned = {node.name for node in names if node.ctx != "load"}
    unknown = meta.find_undeclared_variables(tree) - given.keys() - assigned
    for node in names:
        if node.name in unknown:
            yield node.lineno, f"{node.name!r} is undefined. This template has: {', '.join(given)}"
    for used in tree.find_all(nodes.Filter):
        if used.name not in FILTERS:
            yield used.lineno, f"Jinja has no filter named {used.name!r}"
    for include in tree.find_all(nodes.Include):
        if isinstance(name := include.template, nodes.Const) and f"en/{name.value}" not in files:
            yield include.lineno, f"there is no {name.value}. `ecpe prompts list` shows the names"
