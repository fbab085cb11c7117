"""The one CSV writer: streaming, atomic, exact, and safe to open in a spreadsheet."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lvs_ros.outputs import replacing
from lvs_ros.recordings.cells import number_text, number_texts, safe_text, seconds_text

Columns = Mapping[str, np.ndarray | Sequence[Any]]
TIME_COLUMNS = {"time_ns": "time", "received_ns": "received"}
"""Columns of Unix nanoseconds, which are written in seconds under these names."""
_ROWS_AT_ONCE = 20_000


@contextmanager
def csv_writer(path: str | Path) -> Iterator[Callable[[Columns], None]]:
    """Yield a function that appends rows, given as columns. Its first call fixes the header.

    The file appears only when the block ends without an error. NaN and None are empty cells.
    """
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        names: list[str] = []

        def append(columns: Columns) -> None:
            if not names:
                names.extend(columns)
                writer.writerow(safe_text(TIME_COLUMNS.get(name, name)) for name in names)
            for start in range(0, max((len(columns[n]) for n in names), default=0), _ROWS_AT_ONCE):
                part = [_cells(n, columns[n][start : start + _ROWS_AT_ONCE]) for n in names]
                everything = "".join(map("".join, part))
                if len(part) == 1 or "," in everything or '"' in everything:
                    writer.writerows(zip(*part, strict=True))
                else:  # Nothing needs quotes, and joining is several times faster.
                    file.write("\n".join(map(",".join, zip(*part, strict=True))) + "\n")

        yield append


def write_csv(path: str | Path, columns: Columns) -> None:
    """Write one table, given as columns of equal length by name."""
    with csv_writer(path) as append:
        append(columns)


def _cells(name: str, column: np.ndarray | Sequence[Any]) -> list[str]:
    if getattr(column, "dtype", None) == np.float64:
        return number_texts(np.asarray(column))
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    write = seconds_text if name in TIME_COLUMNS else _cell
    texts = {value: write(value) for value in set(values)}
    return list(map(texts.__getitem__, values))


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return number_text(float(value))
    if isinstance(value, int | np.integer):
        return str(value)
    return "" if value is None else safe_text(str(value))
