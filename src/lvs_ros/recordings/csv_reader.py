"""Reads a CSV file as people and spreadsheets save it, in chunks of bounded size."""

import csv
import difflib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from lvs_ros.engine.traffic import Rows, make_rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.cells import NO_TIME, BadCell, read_numbers, read_texts, read_times
from lvs_ros.recordings.csv_writer import TIME_COLUMNS

MAX_LINE_CHARACTERS = 65_536
MAX_TITLE_LINES = 100
CELLS_PER_CHUNK = 200_000
_SEPARATORS = ",;\t|"
_ROWS_TO_JUDGE_A_CUT = 20


class CsvReader:
    """Iterates over one file's rows as structured arrays of `dtype`.

    Args:
        required: The columns that must be there, under their names in a table.
        renamed: The file's own heading of a column, where it differs.
        notes: Receives what was skipped or lost.
        time_unit: Of times that are plain numbers: "s", "ms", "us" or "ns".
    """

    def __init__(
        self,
        path: Path,
        dtype: np.dtype[Any],
        required: Collection[str],
        renamed: Mapping[str, str] | None = None,
        notes: list[str] | None = None,
        time_unit: str = "s",
    ) -> None:
        self._exponent = {"s": "", "ms": "e-3", "us": "e-6", "ns": "e-9"}[time_unit]
        self.path = path
        self.notes = [] if notes is None else notes
        self.bytes_read = 0
        self._dtype = dtype
        self._fields = {TIME_COLUMNS.get(field, field): field for field in dtype.names or ()}
        if unknown := sorted(set(renamed or ()) - set(self._fields)):
            raise InputError(f"{unknown[0]!r} is not one of the columns {', '.join(self._fields)}.")
        self._headings = {column: column for column in self._fields} | dict(renamed or {})
        self._required = {*required, *(renamed or ())}
        self._unfinished = ""

    def __iter__(self) -> Iterator[Rows]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                for rows in self._chunks(self._lines(file)):
                    self.bytes_read = (
                        os.lseek(file.fileno(), 0, os.SEEK_CUR) if file.seekable() else 0
                    )
                    yield rows
        except UnicodeDecodeError as error:
            raise InputError(f'{self.path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
        except csv.Error as error:
            raise InputError(f"{self.path} is not CSV ({error}). Check its quotes.") from error

    def _lines(self, file: TextIO) -> Iterator[str]:
        """Every line. A last one without a line end is also kept in `_unfinished`."""
        while line := file.readline(MAX_LINE_CHARACTERS):
            if "\0" in line:  # After a power loss, a file may end in blocks of zeros.
                blocks = chain([line[line.index("\0") :]], iter(lambda: file.read(2**20), ""))
                if any(block.strip("\0") for block in blocks):
                    raise InputError(f'{self.path} is not text. Save it as "CSV UTF-8".')
                line = line.rstrip("\0")
                self.notes.append(f"{self.path} ends in zeros; what should be there is lost.")
            if line[-1:] not in "\r\n":
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"{self.path} has a line past {len(line):,} characters.")
                self._unfinished = line
            yield line

    def _chunks(self, lines: Iterator[str]) -> Iterator[Rows]:
        above, separator, header = self._find_header(lines)
        places = self._places(header)
        width = len(header)
        needed = 1 + max(places[column] for column in self._required)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        cells: list[str] = []
        numbers: list[int] = []
        for row in reader:
            number = above + reader.line_num
            if len(row) != width or not row[0][:1].isdecimal() or self._unfinished:
                if not "".join(row).strip() or row == header or _is_comment(row, places["time"]):
                    continue
                if self._unfinished and self._is_cut(row, cells, places, width):
                    self.notes.append(f"{self.path} is cut short: line {number} on is lost.")
                    break
                if len(row) < needed or "".join(row[width:]).strip():
                    raise InputError(
                        f"{self.path}, line {number} has {len(row)} cells under {width} headings. "
                        f"Check its separators ({separator!r}) and quotes."
                    )
                row = (row + [""] * width)[:width]
            if len(cells) >= CELLS_PER_CHUNK:
                yield self._rows(cells, numbers, places, width)
                cells, numbers = [], []
            cells += row
            numbers.append(number)
        if numbers:
            yield self._rows(cells, numbers, places, width)

    def _find_header(self, lines: Iterator[str]) -> tuple[int, str, list[str]]:
        """The header's line number, separator and cells. Title lines may stand above it."""
        wanted = {_plain(self._headings[c]): self._headings[c] for c in sorted(self._required)}
        nearest: tuple[int, list[str]] = (-1, [])
        for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                found = len(wanted.keys() & map(_plain, cells))
                if found == len(wanted):
                    return number, separator, cells
                if found > nearest[0]:
                    nearest = found, cells
        missing = [name for key, name in wanted.items() if key not in map(_plain, nearest[1])]
        raise InputError(
            f"{self.path} has no column {', '.join(missing)}. Its header must name "
            f"{', '.join(wanted.values())}, and it has: {', '.join(nearest[1])[:200] or 'nothing'}."
        )

    def _places(self, header: list[str]) -> dict[str, int]:
        """Where each column that is present stands."""
        plain = [_plain(cell) for cell in header]
        known = {_plain(heading): heading for heading in self._headings.values()}
        places = {}
        for column, heading in self._headings.items():
            if plain.count(_plain(heading)) > 1:
                raise InputError(f"{self.path} has the column {heading} twice. Keep one.")
            if _plain(heading) in plain:
                places[column] = plain.index(_plain(heading))
        absent = known.keys() - plain
        for cell, key in zip(header, plain, strict=True):
            if key not in known and (meant := difflib.get_close_matches(key, absent, 1)):
                self.notes.append(
                    f"{self.path}: the column {cell[:80]!r} is ignored. Is it {known[meant[0]]}?"
                )
        return places

    def _is_cut(self, row: list[str], cells: list[str], places: dict[str, int], width: int) -> bool:
        """Whether a last row without a line end was cut, or only saved that way."""
        if len(row) != width:
            return len(row) < width
        lengths = list(map(len, cells[width - 1 :: width]))
        if len(lengths) >= _ROWS_TO_JUDGE_A_CUT and len(row[-1]) < min(lengths):
            return True
        try:
            self._rows(row, [0], {c: p for c, p in places.items() if p == width - 1}, width)
        except InputError:
            return any(cell.startswith(row[-1]) for cell in cells[width - 1 :: width])
        return False

    def _rows(
        self, cells: list[str], numbers: list[int], places: dict[str, int], width: int
    ) -> Rows:
        values: dict[str, Any] = {"time_ns": np.zeros(len(numbers), np.int64)}
        for column, place in places.items():
            field, texts = self._fields[column], cells[place::width]
            kind = self._dtype[field].kind
            if kind == "i" and self._exponent:
                texts = [re.sub(r"^([\d.,]+)\s*$", rf"\1{self._exponent}", text) for text in texts]
            try:
                values[field] = {"i": read_times, "f": read_numbers, "O": read_texts}[kind](texts)
                if column == "time" and (empty := values[field] == NO_TIME).any():
                    raise BadCell(texts[empty.argmax()], "is empty, and every row needs a time")
            except BadCell as error:
                line = numbers[texts.index(error.cell)]
                raise InputError(
                    f"{self.path}, line {line}, {self._headings[column]}: {error}."
                ) from None
        if (received := values.get("received_ns")) is not None:
            values["received_ns"] = np.where(received == NO_TIME, values["time_ns"], received)
        return make_rows(self._dtype, **values)


def _plain(heading: str) -> str:
    """So that "RSS (dBm)" is rss_dbm."""
    return re.sub(r"[\W_]", "", heading.casefold())


def _is_comment(row: list[str], time_place: int) -> bool:
    spreadsheet_error = re.fullmatch(r"#+|#N/A|#[A-Z/0]+[!?]", row[0]) and "".join(row[1:])
    return (
        row[0].startswith("#")
        and not spreadsheet_error
        and (time_place == 0 or not "".join(row[1:]))
    )
