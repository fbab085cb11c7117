"""A recording as a folder of tables."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from lvs_ros.engine.traffic import CLAIM, RSS, Rows
from lvs_ros.errors import InputError
from lvs_ros.progress import Progress
from lvs_ros.recordings.cells import EMPTY
from lvs_ros.recordings.csv_reader import CsvReader
from lvs_ros.recordings.csv_writer import TIME_COLUMNS, csv_writer
from lvs_ros.recordings.recording import TRUTH, Recording
from lvs_ros.site import Site

DTYPES = {"claims": CLAIM, "rss": RSS, "truth": TRUTH}
REQUIRED = {
    "claims": ("time", "vehicle", "latitude", "longitude"),
    "rss": ("time", "rsu", "vehicle", "rss_dbm"),
    "truth": ("time", "vehicle", "latitude", "longitude", "attack"),
}
ATTACKS = ("none", "spoofing", "jamming")


def find_file(folder: Path, name: str) -> Path | None:
    """The file with this name in any letter case."""
    return max((path for path in folder.iterdir() if path.name.lower() == name), default=None)


def read_table(
    path: Path,
    table: str,
    renamed: Mapping[str, str] | None = None,
    given: Mapping[str, str] | None = None,
    notes: list[str] | None = None,
    time_unit: str = "s",
) -> Rows:
    """Any CSV file as rows of the table "claims", "rss" or "truth".

    Args:
        renamed: The file's own headings, as in {"rss_dbm": "Signal"}.
        given: Values for text columns that the file lacks, as in {"rsu": "north"}.
        notes: Receives what was skipped or lost.
    """
    given = given or {}
    required = [column for column in REQUIRED[table] if column not in given]
    chunks = CsvReader(path, DTYPES[table], required, renamed, notes, time_unit)
    rows = np.concatenate([np.empty(0, DTYPES[table]), *chunks])
    for column, value in given.items():
        rows[column][rows[column] == ""] = value
    return rows


def read_tables(
    folder: Path, site: Site, notes: list[str], progress: Progress, truth: bool = True
) -> Iterator[tuple[str, Rows]]:
    """Chunks of each table, with the table's name."""
    readers = {}
    for table, dtype in DTYPES.items():
        if table == "truth" and not truth:
            continue
        if path := find_file(folder, f"{table}.csv"):
            readers[table] = CsvReader(path, dtype, REQUIRED[table], notes=notes)
        elif table != "truth":
            raise InputError(f"{folder} has no {table}.csv. Tables need claims.csv and rss.csv.")
    size = max(1, sum(reader.path.stat().st_size for reader in readers.values()))
    for table, reader in readers.items():
        for rows in reader:
            if table == "rss":
                _clear_placeholders(rows)
                respell(rows, "rsu", site.rsu_ids, reader.path)
            elif table == "truth":
                rows["attack"][rows["attack"] == ""] = "none"
                respell(rows, "attack", ATTACKS, reader.path)
            progress("Reading tables", sum(r.bytes_read for r in readers.values()) / size)
            yield table, rows


def _clear_placeholders(rss: Rows) -> None:
    """R and others write NA for no vehicle. A vehicle that is called NA has a measurement."""
    unmeasured = np.flatnonzero(np.isnan(rss["rss_dbm"]) & np.isnan(rss["frames_lost"]))
    placeholder = [name.lower() in EMPTY for name in rss["vehicle"][unmeasured]]
    rss["vehicle"][unmeasured[np.array(placeholder, bool)]] = ""


def respell(rows: Rows, column: str, allowed: tuple[str, ...], path: Path) -> None:
    """Mend the letter case of a column that has a fixed set of values, and refuse any other."""
    for value in sorted(set(rows[column].tolist()) - set(allowed)):
        meant = [name for name in allowed if name.casefold() == value.casefold()]
        if len(meant) != 1:
            fix = "Correct it or add it to the site file" if column == "rsu" else "Correct it"
            raise InputError(
                f"{path} names the unknown {column.replace('rsu', 'RSU')} {value[:80]!r}. "
                f"{fix}; known are {', '.join(allowed)}."
            )
        rows[column][rows[column] == value] = meant[0]


def filled_fields(table: str, rows: Rows) -> set[tuple[str, str]]:
    """The table's name with each field that is required, or that holds something in `rows`."""
    fields = (rows.dtype.names or ()) if len(rows) else ()
    return {(table, f) for f in fields if _is_required(table, f) or _holds_something(rows, f)}


def write_tables(parts: Iterable[Recording], filled: Set[tuple[str, str]], folder: Path) -> None:
    """Write the `filled_fields` of a recording's consecutive parts, in order of time."""
    with ExitStack() as stack:
        tables = []
        for table, dtype in DTYPES.items():
            in_order = sorted(dtype.names or (), key=lambda name: name == "received_ns")
            fields = [f for f in in_order if _is_required(table, f) or (table, f) in filled]
            if table != "truth" or (table, "time_ns") in filled:
                append = stack.enter_context(csv_writer(folder / f"{table}.csv"))
                append(dict.fromkeys(fields, ()))
                tables.append((table, fields, append))
        for part in parts:
            for table, fields, append in tables:
                rows = getattr(part, table)
                order = np.argsort(rows["time_ns"], kind="stable")
                append({field: rows[field][order] for field in fields})


def _is_required(table: str, field: str) -> bool:
    return TIME_COLUMNS.get(field, field) in REQUIRED[table]


def _holds_something(rows: Rows, field: str) -> bool:
    if field == "received_ns":
        return bool((rows[field] != rows["time_ns"]).any())
    return not np.isnan(rows[field]).all()
