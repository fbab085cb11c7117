"""Reading and writing a recording, whichever form it has."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lvs_ros.engine.traffic import Rows, Traffic
from lvs_ros.errors import InputError
from lvs_ros.outputs import check_writable, is_recording_file, replacing, whole_recording
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.checks import Checks
from lvs_ros.recordings.recording import Recording
from lvs_ros.recordings.spool import ROWS_PER_SLICE, Spool, TimeOf, stamps
from lvs_ros.recordings.tables import DTYPES, filled_fields, find_file, read_tables, write_tables
from lvs_ros.site import Site, load_site

SITE_FILE = "site.yaml"
FORMATS = ("tables", "mcap", "sqlite3")
MAX_BYTES_IN_MEMORY = 2**32
MAX_ROWS_IN_MEMORY = 50_000_000
_BARE_FILES = {".mcap": "mcap", ".db3": "sqlite3"}


@dataclass(frozen=True)
class OpenRecording:
    """A recording that has been checked, and whose rows wait on disk."""

    site: Site
    notes: tuple[str, ...]
    """What was lost or skipped while reading it."""
    rows: int
    """How many claims and readings it has."""
    _spool: Spool

    def stream(self, progress: Progress = silent, stage: str = "Verifying") -> Iterator[Traffic]:
        """The traffic in order of time, in slices of bounded size."""
        done = 0
        for claims, rss, _ in self._spool.slices():
            for traffic in Recording(self.site, claims, rss).stream():
                progress(stage, done / self.rows)
                done += len(traffic.claims) + len(traffic.rss)
                yield traffic


class _Source:
    """The site and the checked chunks of a folder of tables or of a bag."""

    def __init__(
        self,
        path: Path,
        site: Site | str | Path | None,
        keys: str | Path | None,
        namespace: str | None,
        progress: Progress,
    ) -> None:
        self.notes: list[str] = []
        self._path, self._progress = path, progress
        self._bag = None
        if is_bag(path):
            from lvs_ros.recordings.bags.traffic import BagTraffic

            self._bag = BagTraffic(path, keys, namespace, self.notes)
        elif keys:
            raise InputError(f"{path} is tables, which carry no signatures. Keys need a bag.")
        if site is None and path.is_dir():
            site = find_file(path, SITE_FILE) or find_file(path, "site.yml")
        if site is None and self._bag:
            site = self._bag.site(progress)
        if site is None and path.is_file():
            site = find_file(path.parent, SITE_FILE)
        if site is None:
            signed = "signed " if keys else ""
            raise InputError(f"{path} carries no {signed}site. Name a site file with --site.")
        self.site = site if isinstance(site, Site) else load_site(site)

    def chunks(self, honest: bool = False, truth: bool = True) -> Iterator[tuple[str, Rows]]:
        checks = Checks(self._path, self.site)
        if self._bag:
            chunks = self._bag.chunks(self.site, self._progress)
        else:
            chunks = read_tables(self._path, self.site, self.notes, self._progress, truth)
        for table, rows in chunks:
            checks.add(table, rows)
            yield table, rows
        self.notes += checks.finish(honest)


def is_bag(path: Path) -> bool:
    """Whether `path` is a bag, and not a folder of tables.

    Raises:
        InputError: It is neither.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files = list(path.iterdir()) if path.is_dir() else [path]
    names = {file.name.lower() for file in files if is_recording_file(file)} - {"truth.csv"}
    tables = not names.isdisjoint(("claims.csv", "rss.csv"))
    if not names or (path.is_file() and tables):
        raise InputError(
            f"{path} is not a recording. Name a bag (its folder, or an .mcap or .db3 file), or "
            "the folder that holds claims.csv and rss.csv."
        )
    return not tables


def read_recording(
    path: str | Path,
    site: Site | str | Path | None = None,
    keys: str | Path | None = None,
    progress: Progress = silent,
    honest: bool = False,
    namespace: str | None = None,
) -> Recording:
    """A whole recording in memory.

    Args:
        site: In place of the recording's own.
        keys: The site's keys. Messages of a bag that the live center refused are then left out.
        honest: Nobody lies in it, so claims far from every RSU are an error and not a note.
        namespace: Which site to take from a bag that holds several.
    """
    path = whole_recording(Path(path))
    source = _Source(path, site, keys, namespace, progress)
    too_long = InputError(
        f"{path} is past the limit of {MAX_ROWS_IN_MEMORY:,} rows or {MAX_BYTES_IN_MEMORY >> 30} "
        "GiB for a recording in memory. Use a part of it; `lvs verify` takes any length."
    )
    files = filter(is_recording_file, path.iterdir()) if path.is_dir() else [path]
    if sum(file.stat().st_size for file in files) > MAX_BYTES_IN_MEMORY:
        raise too_long
    parts = {table: [np.empty(0, dtype)] for table, dtype in DTYPES.items()}
    count = 0
    for table, rows in source.chunks(honest):
        parts[table].append(rows)
        if (count := count + len(rows)) > MAX_ROWS_IN_MEMORY:
            raise too_long
    claims, rss, truth = (np.concatenate(parts.pop(table)) for table in DTYPES)
    return Recording(source.site, claims, rss, truth, tuple(source.notes))


def open_recording(
    path: str | Path,
    site: Site | str | Path | None = None,
    keys: str | Path | None = None,
    progress: Progress = silent,
) -> OpenRecording:
    """Check a recording of any length, and make it ready to stream. See `read_recording`."""
    source = _Source(whole_recording(Path(path)), site, keys, None, progress)
    spool, count = Spool(), 0
    for table, rows in source.chunks(truth=False):
        if table != "truth":
            spool.add(rows)
            count += len(rows)
    return OpenRecording(source.site, tuple(source.notes), count, spool)


def format_for(path: Path, otherwise: str = "tables") -> str:
    """The format that a name asks for: `*.mcap`, `*.db3`, `*bag` or `*tables`."""
    name = path.name.lower()
    by_word = "mcap" if name.endswith("bag") else "tables" if name.endswith("tables") else otherwise
    return _BARE_FILES.get(path.suffix.lower(), by_word)


def check_output(path: str | Path, overwrite: bool = False) -> None:
    """Refuse a place where no recording may be written. Call it before long work."""
    path = Path(path)
    check_writable(path)
    inside = list(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
    parts = [entry.name.lower() for entry in inside if is_recording_file(entry)]
    if inside and not parts:
        raise InputError(f"{path} exists and is not a recording. Choose another name.")
    if path.is_dir() and "metadata.yaml" not in parts:
        own: tuple[str, ...] = ("claims.csv", "rss.csv", "truth.csv")
        if not any(name in own for name in parts):  # A killed recorder's files have its name.
            own += (f"{path.name.lower()}.", f"{path.name.lower()}_")
        if others := [name for name in parts if not name.startswith(own)]:
            raise InputError(f"{path} holds another recording, {others[0]}. Choose another name.")
    if inside and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")


def write_recording(
    recording: Recording,
    path: str | Path,
    overwrite: bool = False,
    format: str | None = None,
    progress: Progress = silent,
) -> None:
    """Write a recording whole or not at all.

    A name that ends in `.mcap` or `.db3` gives that bare file, and any other gives a folder.
    `format` is one of `FORMATS`; by default a name that ends in `bag` gives MCAP, and any other
    gives tables. `overwrite` keeps the files in a folder that are no part of the old recording.
    """

    def chunks(time_of: TimeOf) -> Iterator[tuple[str, Rows]]:
        for table in DTYPES:
            rows = getattr(recording, table)
            order = np.argsort(time_of(rows), kind="stable")
            for part in np.array_split(order, 1 + len(order) // ROWS_PER_SLICE):
                yield table, rows[part]

    _write(recording.site, chunks, Path(path), overwrite, format, progress)


def convert_recording(
    path: Path,
    out: Path,
    format: str,
    overwrite: bool = False,
    site: Path | None = None,
    keys: Path | None = None,
    namespace: str | None = None,
    progress: Progress = silent,
) -> tuple[Counter[str], list[str]]:
    """`read_recording` and `write_recording` for any length. Gives rows by table, and notes."""
    source = _Source(path, site, keys, namespace, progress)
    counts = _write(source.site, lambda _: source.chunks(), out, overwrite, format, progress)
    return counts, source.notes


def _write(
    site: Site,
    chunks: Callable[[TimeOf], Iterable[tuple[str, Rows]]],
    path: Path,
    overwrite: bool,
    format: str | None,
    progress: Progress,
) -> Counter[str]:
    """`chunks` is told the order of writing. The closer it keeps to it, the less memory is used."""
    bare = _BARE_FILES.get(path.suffix.lower())
    format = format or format_for(path)
    if format not in ([bare] if bare else FORMATS):
        raise InputError(f"{path} can be written as {bare or ', '.join(FORMATS)}, not {format}.")
    if bare and path.is_dir():
        raise InputError(f"{path} is a folder. Choose another name.")
    check_output(path, overwrite)
    time_of: TimeOf = stamps
    if format != "tables":
        from lvs_ros.recordings.bags.traffic import arrival_windows, write_bag

        time_of = partial(arrival_windows, window_ns=site.window_ns)
    spool, counts, filled = Spool(time_of), Counter[str](), set()
    for table, rows in chunks(time_of):
        spool.add(rows)
        counts[table] += len(rows)
        filled |= filled_fields(table, rows)

    def parts() -> Iterator[Recording]:
        done = 0
        for tables in spool.slices():
            progress(f"Writing {path.name}", done / counts.total())
            done += sum(map(len, tables))
            yield Recording(site, *tables)

    with replacing(path, overwrite) as draft:
        if format == "tables":
            draft.mkdir()
            write_tables(parts(), filled, draft)
        else:
            folder = draft.with_suffix("") if bare else draft
            write_bag(site, parts(), folder, format)
            if bare:
                (folder / f"{folder.name}{path.suffix.lower()}").rename(draft)
        if not bare:
            (draft / SITE_FILE).write_text(site.to_yaml(), encoding="utf-8")
            _keep_other_files(path, draft)
    return counts


def _keep_other_files(old: Path, new: Path) -> None:
    for entry in old.iterdir() if old.is_dir() else []:
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, new / entry.name, symlinks=True)
        elif not is_recording_file(entry) and entry.name.lower() != SITE_FILE:
            shutil.copy2(entry, new / entry.name, follow_symlinks=False)
