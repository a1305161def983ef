"""A stand-in model that answers every method's prompts by one rule.

A unit that says "furious" is angry, and its cause is the nearest earlier unit that says "lost".
"""

import re

from tests.support.scripted import completion

CHAT = "Ana: Where is my order?\nBen: It was lost.\nAna: I am furious.\nBen: I will send another."
_LINE = re.compile(r"^(\d+)\. (.*)$", re.MULTILINE)


def chat(id, turns=4):
    """A document whose pairs are (3, 2), (7, 6) and so on. No two of its turns are alike."""
    lines = [line.split(": ") for line in CHAT.split("\n")]
    units = [
        {"speaker": lines[k % 4][0], "text": f"{lines[k % 4][1]} ({id}/{k})"} for k in range(turns)
    ]
    return {"id": str(id), "units": units}


def keys(result):
    return [pair.key for pair in result.pairs]


def oracle(body):
    asked = [m["content"] for m in body["messages"] if m["role"] == "user"]
    shown = next(text for text in reversed(asked) if re.search(r"^1\. ", text, re.MULTILINE))
    units = {int(n): text for n, text in _LINE.findall(shown.split("\n\nTarget")[0])}
    lost = [n for n, text in units.items() if "lost" in text]
    causes = {
        n: max((j for j in lost if j < n), default=None)
        for n, text in units.items()
        if "furious" in text
    }
    question = asked[-1]
    if "\n\nTarget" in question:
        named = [int(n) for n, _ in _LINE.findall(question.split("\n\nTarget")[1])]
        return _about_one(question, causes, *named)
    fields = [
        {"emotion": "anger", "number": n, "emotion_number": n, "cause_number": cause}
        | {"has_cause": cause is not None, "reasoning": "It was lost."}
        for n, cause in causes.items()
    ]
    if '"emotions"' in question:
        return {"emotions": ["anger"] if causes else []}
    if "JSON" in question:
        return {"answer": fields}
    return [{"utterance_id": n, "emotion": "anger", "cause_ids": j} for n, j in causes.items()]


def _about_one(question, causes, target, candidate=None):
    if candidate:
        yes = 0.9 if causes.get(target) == candidate else 0.1 + 0.01 * (candidate == target)
        return completion("yes" if yes > 0.5 else "no", top={"yes": yes, "no": 1 - yes})
    emotion = "anger" if target in causes else "neutral"
    if "one word" in question:
        return completion(emotion, top={"anger": 0.2, "neutral": 0.2} | {emotion: 0.8})
    return f"It contains {emotion} emotion, corresponding to [{causes.get(target) or ''}]."
