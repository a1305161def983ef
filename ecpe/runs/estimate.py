"""What a run would cost, without calling anything."""

from collections.abc import Iterable

from ecpe.backends.lengths import likely_tokens
from ecpe.errors import InputError
from ecpe.runs.session import Session
from ecpe.runs.settings import is_served
from ecpe.schema import Document


def estimate(documents: Iterable[Document], session: Session) -> dict[str, int]:
    """Before pruning and the cache, which lower it, and second attempts, which raise it."""
    if is_served(session.settings.model):
        raise InputError(
            "A dry run does not ask vLLM what it serves. Give the model as hf:FOLDER or hf:HUB_ID: "
            "nothing is loaded."
        )
    totals = dict.fromkeys(("documents", "calls", "prompt_tokens", "completion_tokens"), 0)
    for document in documents:
        totals["documents"] += 1
        for call in session.job(document).plan():
            totals["calls"] += 1
            totals["prompt_tokens"] += likely_tokens(call.messages)
            totals["completion_tokens"] += call.reply_tokens
    return totals
