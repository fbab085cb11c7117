"""One table cell to a value and back: exact times, numbers, and text that no spreadsheet runs."""

import math
import re
from decimal import Decimal
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

NO_TIME = -1
"""What an empty time reads as."""
MAX_TIME_S = 2**33
"""The year 2242."""
EMPTY = frozenset(("", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none"))
_SECONDS = re.compile(r"\+?(\d{1,30}\.?\d{0,40}|\.\d{1,40})(e[+-]?\d{1,2})?", re.I | re.A)
_CLOCK = r"[T, ]{1,2}(?P<clock>\d\d?:?\d\d[\d:.,]{0,20} ?(Z|[+-][\d:]{2,5})?) ?(UTC)?"
_DATES = [
    re.compile(date + _CLOCK, re.I | re.A)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3})[a-z]{0,6}[- ](?P<year>\d{4})",
        r"(?P<month>[a-z]{3})[a-z]{0,6} (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FORMULA = re.compile(r"^['=+\-@\s]|\s$|;\s*[=+\-@]")
_TIME_FORMS = "write Unix seconds or ISO 8601, as 1657039903.1 or 2022-07-05T16:51:43.1Z"


class BadCell(ValueError):
    """A cell that cannot be read. The table's reader adds the file, line and column."""

    def __init__(self, cell: str, fault: str) -> None:
        super().__init__(f"{cell[:80]!r} {fault}")
        self.cell = cell


def read_times(cells: list[str]) -> NDArray[np.int64]:
    """Unix nanoseconds, without passing through a float. A date without a zone is in UTC."""
    times = {cell: _seconds(cell) for cell in dict.fromkeys(cells)}
    if dates := [cell for cell, time_ns in times.items() if time_ns is None]:
        times.update(zip(dates, _dates(dates), strict=True))
    if len(cells) > 1 and all(re.fullmatch(r"\d(\.\d{1,5})?E\+(09|10)", cell) for cell in times):
        raise BadCell(cells[0], "was rounded by a spreadsheet; save the column with all its digits")
    return np.fromiter(map(times.__getitem__, cells), np.int64, len(cells))


def _seconds(cell: str) -> int | None:
    whole, _, fraction = cell.partition(".")
    if len(fraction) < 7 and 0 < len(whole) < 11 and (whole + fraction).isdecimal():
        time_ns = int(whole + fraction.ljust(9, "0"))
    elif _SECONDS.fullmatch(text := _plain_number(cell)):
        exact = Decimal(text)
        time_ns = int(exact.scaleb(9).to_integral_value())
        # 1657039903.1 printed from a double may be 1657039903.099999905, in the wrong window.
        whole_ms, double = round(time_ns, -6), float(text)
        if 0 < abs(time_ns - whole_ms) <= 2e9 * math.ulp(double) and _prints_as(double, exact):
            time_ns = whole_ms
    else:
        return NO_TIME if text.lower() in EMPTY else None
    if time_ns >= MAX_TIME_S * 10**9:
        power = 3 if time_ns < 10**23 else 6 if time_ns < 10**26 else 9
        unit = {3: "milliseconds", 6: "microseconds", 9: "nanoseconds"}[power]
        raise BadCell(cell, f"looks like {unit}; times are Unix seconds, so divide by 1e{power}")
    return time_ns


def _prints_as(double: float, text: Decimal) -> bool:
    return Decimal(f"{double:.{len(text.as_tuple().digits)}g}") == text


def _dates(cells: list[str]) -> list[int]:
    import pandas as pd

    texts = []
    for cell in cells:
        if not (date := next(filter(None, (f.fullmatch(cell.strip()) for f in _DATES)), None)):
            raise BadCell(cell, f"is not a time with one meaning; {_TIME_FORMS}")
        year, month, day, clock = date.group("year", "month", "day", "clock")
        if month.lower() in _MONTHS:
            month = _MONTHS.index(month.lower()) + 1
        texts.append(f"{year}-{month:0>2}-{day:0>2}T{clock.upper().replace(',', '.')}")
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    usable = np.asarray((dates.year >= 1970) & (dates.year < 2242))
    if not usable.all():
        raise BadCell(cells[usable.argmin()], f"is not a time from 1970 on; {_TIME_FORMS}")
    return dates.as_unit("ns").astype("int64").tolist()


def read_numbers(cells: list[str]) -> NDArray[np.float64]:
    """Floats, with NaN for an empty cell. A decimal comma is understood."""
    try:
        return np.fromiter(map(float, [cell or "nan" for cell in cells]), float, len(cells))
    except ValueError:
        numbers = {cell: _number(cell) for cell in dict.fromkeys(cells)}
        return np.fromiter(map(numbers.__getitem__, cells), float, len(cells))


def _number(cell: str) -> float:
    text = _plain_number(cell)
    try:
        return math.nan if text.lower() in EMPTY else float(text)
    except ValueError:
        raise BadCell(cell, "is not a plain number; leave out units and digit grouping") from None


def _plain_number(cell: str) -> str:
    return cell.strip().removeprefix("'").replace("\u2212", "-").replace(",", ".")


def read_texts(cells: list[str]) -> NDArray[np.object_]:
    """Text without the spaces around it, and without what `safe_text` added."""
    texts = {cell: _original_text(cell.strip()) for cell in set(cells)}
    return np.array(list(map(texts.__getitem__, cells)), object)


def _original_text(cell: str) -> str:
    if cell.startswith("'") and safe_text(original := unquote(cell[1:])) == cell:
        return original
    return cell


def safe_text(text: str) -> str:
    """`text` as a cell that neither a spreadsheet nor a terminal acts on.

    Risky text gets a leading apostrophe, and its control characters are percent-encoded.
    """
    if text.isprintable() and not _FORMULA.search(text):
        return text
    plain = (c if c.isprintable() and c not in "%;" else quote(c, errors="replace") for c in text)
    return "'" + re.sub(" $", "%20", "".join(plain))


def seconds_text(time_ns: int) -> str:
    """Unix seconds with every digit that the time has."""
    digits = str(time_ns).zfill(11 if time_ns < 0 else 10)
    text = f"{digits[:-9]}.{digits[-9:]}"
    return text if time_ns % 1000 else text.rstrip("0").removesuffix(".")


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`; nothing for NaN."""
    return repr(value).removesuffix(".0") if value == value else ""


def number_texts(values: NDArray[np.float64]) -> list[str]:
    """`number_text` of each value, several times faster: pydantic prints the same digits."""
    plain = (np.abs(values) >= 1e-4) & (np.abs(values) < 1e15) | (values == 0)
    listed = to_json(values[plain].tolist()).decode()[1:-1] + ","
    texts = np.full(len(values), "", object)
    texts[plain] = listed.replace(".0,", ",").split(",")[:-1]
    others = ~plain & ~np.isnan(values)  # It spells exponents differently.
    texts[others] = list(map(number_text, values[others].tolist()))
    return texts.tolist()
