"""Rows that were exported newest first, or shuffled, put back as they were said."""

import math
from datetime import UTC, datetime

from ecpe.readers.reading import Reading, Turn

_EPOCH_SECONDS = 1e9  # and above: since 2001


def in_order(turns: list[Turn], reading: Reading) -> list[Turn]:
    """Unasked, only where there is no doubt: 01/02/2024 is never guessed at."""
    asked = reading.layout.order_column
    keys = []
    for turn in turns:
        if (key := _key(turn.order)) is None:
            if asked and asked.casefold() != "none":
                problem = f'cannot sort by "{turn.order[:40]}". Give numbers, or times like'
                raise reading.error(f"{problem} 2024-03-01 10:32.", turn.place)
            return turns
        keys.append(key)
    if keys == sorted(keys):
        return turns
    newest_first = keys == sorted(keys, reverse=True)
    if not asked:
        distinct = len(set(keys)) == len(keys)
        counting = distinct and max(keys) - min(keys) == len(keys) - 1
        if not (counting or (min(keys) >= _EPOCH_SECONDS and (distinct or newest_first))):
            return turns
        reading.warn("rows were sorted by time or number. To keep them: --order-column none.")
    if newest_first:
        return turns[::-1]
    return [turns[k] for k in sorted(range(len(keys)), key=keys.__getitem__)]


def _key(written: str) -> float | None:
    try:
        return number if math.isfinite(number := float(written)) else None
    except ValueError:
        try:
            moment = datetime.fromisoformat(written.replace("/", "-").removesuffix(" UTC"))
        except ValueError:
            return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
