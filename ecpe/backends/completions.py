"""The body of a chat completion, read into a reply."""

from typing import Any, Literal

from ecpe.backends.protocol import Reply, TransientError

_STOPS: dict[str, Literal["length", "refused"]] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refused",
    "refusal": "refused",
    "safety": "refused",
    "prohibited_content": "refused",
}
_INTERRUPTED = ("insufficient_system_resource", "aborted", "abort", "error")


def read_completion(body: Any) -> Reply:
    choice = body["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    usage = body.get("usage") or {}
    return Reply(
        text=whole_characters(message.get("refusal") or content),
        stop="refused" if message.get("refusal") else read_stop(choice.get("finish_reason")),
        prompt_tokens=usage.get("prompt_tokens") or 0,
        completion_tokens=usage.get("completion_tokens") or 0,
        logprobs=read_logprobs(choice.get("logprobs")),
    )


def read_stop(finish_reason: object) -> Literal["stop", "length", "refused"]:
    reason = str(finish_reason).casefold().partition(":")[0]
    if reason in _INTERRUPTED:
        raise TransientError(f"The reply was interrupted ({reason}).")
    return _STOPS.get(reason, "stop")


def read_logprobs(logprobs: Any) -> list[tuple[str, dict[str, float]]] | None:
    entries = (logprobs or {}).get("content") or ()
    return [
        (
            whole_characters(entry["token"]),
            {
                whole_characters(top["token"]): top["logprob"]
                # Likeliest last, so that it wins among tokens that print alike.
                for top in reversed(entry.get("top_logprobs") or ())
                if top["logprob"] is not None and top["logprob"] > -9999
            },
        )
        for entry in entries
    ] or None


def whole_characters(text: str) -> str:
    """JSON can carry half an emoji, which nothing downstream could encode."""
    return text.encode(errors="replace").decode()
