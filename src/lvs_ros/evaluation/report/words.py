"""Numbers, times and ids as a reader wants them."""

import math
from collections.abc import Sequence
from datetime import datetime, timezone

from lvs_ros.text import printable

NOTHING = "\N{EN DASH}"


def percent(share: float) -> str:
    """Never 0% for something that happened, nor 100% for something that sometimes did not."""
    if math.isnan(share):
        return NOTHING
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.999 < share < 1:
        return ">99.9%"
    digits = 0 if share in (0, 1) or 0.1 <= share <= 0.99 else 2 if share < 0.001 else 1
    return f"{share:.{digits}%}"


def number(value: float) -> str:
    if math.isnan(value):
        return NOTHING
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 3):.2g}"


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return "never" if seconds > 0 else NOTHING
    units = ((86_400, "days"), (3600, "h"), (60, "min"))
    size, unit = next(((s, u) for s, u in units if seconds >= 2 * s), (1, "s"))
    return f"{number(seconds / size)} {unit}"


def clock(time_ns: int, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(int(time_ns) // 10**9, timezone.utc).strftime(form)


def short(text: str) -> str:
    """An id that fits a label."""
    text = printable(text)
    return text if len(text) <= 28 else f"{text[:27]}\N{HORIZONTAL ELLIPSIS}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """ "a, b and c", or "a, b and 7 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
