"""Reading one of the allowed answers, and its probability, from a short free reply."""

import math
import re
from collections.abc import Sequence

from ecpe.backends.protocol import Choice, Reply

_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)
_DECORATION = " \t\r\n*_`\"'"


def without_thoughts(text: str) -> str:
    """What follows a reasoning model's draft. An unfinished draft leaves nothing."""
    return _THOUGHTS.sub("", text).strip()


def read_choice(reply: Reply, answers: Sequence[str]) -> Choice:
    answer = None if reply.stop == "refused" else _verdict(reply, answers)
    probabilities = _probabilities(reply, answer, answers) if answer else None
    if probabilities:
        answer = max(probabilities, key=probabilities.__getitem__)
    # The token lists have done their work, and would swell every trace.
    brief = reply.model_copy(update={"logprobs": None})
    return Choice(answer=answer, probabilities=probabilities, reply=brief)


def _verdict(reply: Reply, answers: Sequence[str]) -> str | None:
    text = without_thoughts(reply.text).casefold()
    # "No one knows" is not a verdict, and neither is a "No" at which the reply was cut off.
    end = r"[*_`\"']*(?:[.,;:!)}\n\u3002\uff0c]| [-\u2013\u2014(]" + (
        "|$)" if reply.stop == "stop" else ")"
    )
    words = {answer: rf"(?<!\w){re.escape(answer.casefold())}" for answer in answers}
    for answer, word in words.items():
        if re.match(word + end, text.lstrip(_DECORATION)):
            return answer
    named = [answer for answer, word in words.items() if re.search(word + r"(?!\w)", text)]
    if len(named) == 1 and reply.stop == "stop" and re.search(words[named[0]] + end, text):
        return None if re.search(r"(?:not|n't) (?:\w+ )?\W?" + words[named[0]], text) else named[0]
    return None


def _probabilities(reply: Reply, verdict: str, answers: Sequence[str]) -> dict[str, float] | None:
    """The distribution at the token where the verdict begins, over all spellings of each answer."""
    written = ""
    whole = "".join(token for token, _ in reply.logprobs or ())
    start = len(whole.rstrip()) - len(without_thoughts(whole))
    for token, alternatives in reply.logprobs or ():
        written += token
        if len(written) > start and _answer_begun_by(token, answers) == verdict:
            mass = dict.fromkeys(answers, 0.0)
            for alternative, logprob in alternatives.items():
                if answer := _answer_begun_by(alternative, answers):
                    mass[answer] += math.exp(min(logprob, 0.0))
            total = sum(mass.values())
            return {answer: p / total for answer, p in mass.items()} if mass[verdict] else None
    return None


def _answer_begun_by(token: str, answers: Sequence[str]) -> str | None:
    piece = token.strip(_DECORATION).casefold()
    begun = [answer for answer in answers if answer.casefold() == piece] or [
        answer for answer in answers if len(piece) > 1 and answer.casefold().startswith(piece)
    ]
    return begun[0] if len(begun) == 1 else None
