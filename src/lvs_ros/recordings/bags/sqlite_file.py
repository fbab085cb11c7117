"""Reads a rosbag2 sqlite3 file, whole or cut. The file itself is never changed."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from lvs_ros.recordings.bags.storage import MAX_RECORD_BYTES, Damaged, Stored, Wanted

MAGIC = b"SQLite f"
_TABLE_LEAF = b"\x0d"


def read_sqlite(path: Path, wanted: Wanted, advance: Callable[[float], None]) -> Iterator[Stored]:
    """The wanted messages in the order in which they were written."""
    last_id, fault = -1, "is cut short"
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "bag.db3"
        # A killed recorder leaves a log, which SQLite applies only if it may write.
        logs = [end for end in ("-wal", "-journal") if Path(f"{path}{end}").is_file()]
        for end in ["", *logs] if logs else []:
            shutil.copyfile(f"{path}{end}", f"{copy}{end}")
        if path.stat().st_size % _page_size(path) == 0:
            try:
                with closing(_connect(copy if logs else path, writable=bool(logs))) as database:
                    topics = _topics(database, wanted)
                    [[count]] = database.execute("SELECT ifnull(max(rowid), 0) FROM messages")
                    for last_id, message in _messages(database, topics, -1):
                        if last_id % 1024 == 0:
                            advance(last_id / max(count, 1))
                        yield message
                return
            except (sqlite3.Error, UnicodeDecodeError) as error:
                fault = f"is cut short or damaged ({error})"
        shutil.copyfile(path, salvaged := Path(scratch) / "salvaged.db3")
        try:
            yield from _salvage(salvaged, wanted, last_id)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            fault = f"is cut short or damaged ({error})"
    raise Damaged(fault)


def _salvage(copy: Path, wanted: Wanted, after_id: int) -> Iterator[Stored]:
    """Read every whole leaf page as if it were the table of messages.

    The pages that lead to the leaves are written late, so a cut often takes them.
    """
    page_size = _page_size(copy)
    pages = copy.stat().st_size // page_size
    with copy.open("r+b") as file:
        leaves = []
        for page in range(2, pages + 1):
            file.seek((page - 1) * page_size)
            if file.read(1) == _TABLE_LEAF:
                leaves.append(page)
        file.truncate(pages * page_size)
        file.seek(28)  # The header's count of pages, and its list of free ones.
        file.write(pages.to_bytes(4, "big") + bytes(8))
    with closing(_connect(copy, writable=True)) as database:
        database.executescript("PRAGMA writable_schema=ON; PRAGMA journal_mode=MEMORY")
        database.execute("PRAGMA synchronous=OFF")
        topics = _topics(database, wanted)
        database.execute("DELETE FROM sqlite_master WHERE name != 'messages'")
        for page in leaves:
            database.execute("UPDATE sqlite_master SET rootpage = ?", [page])
            database.executescript("PRAGMA writable_schema=RESET; PRAGMA writable_schema=ON")
            try:
                yield from (message for _, message in _messages(database, topics, after_id))
            except sqlite3.DatabaseError:
                continue  # A long message went on in a page that is lost.


def _page_size(path: Path) -> int:
    with path.open("rb") as file:
        size = int.from_bytes(file.read(18)[16:], "big")
    return size if size >= 512 else 65_536


def _connect(path: Path, writable: bool) -> sqlite3.Connection:
    uri = path.resolve().as_uri() + ("" if writable else "?immutable=1")
    database = sqlite3.connect(uri, uri=True, isolation_level=None)
    database.execute("PRAGMA trusted_schema=OFF")
    return database


def _topics(database: sqlite3.Connection, wanted: Wanted) -> dict[int, tuple[str, str]]:
    # A view or a computed column would be a program from the file.
    plain = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE 'CREATE TABLE%'"
    tables = {name for [name] in database.execute(plain)}
    for table in ("topics", "messages"):
        if table not in tables or any(
            column[-1] for column in database.execute(f"PRAGMA table_xinfo({table})")
        ):
            raise Damaged(f"has no plain table of {table}")
    rows = database.execute("SELECT id, name, type FROM topics").fetchall()
    return {n: (str(name), str(kind)) for n, name, kind in rows if wanted(str(name), str(kind))}


def _messages(
    database: sqlite3.Connection, topics: dict[int, tuple[str, str]], after_id: int
) -> Iterator[tuple[int, Stored]]:
    ids = ",".join(str(number) for number in topics if isinstance(number, int))
    query = (
        "SELECT rowid, topic_id, timestamp, data FROM messages NOT INDEXED "
        f"WHERE rowid > ? AND topic_id IN ({ids}) AND typeof(timestamp) = 'integer' "
        f"AND typeof(data) = 'blob' AND length(data) <= {MAX_RECORD_BYTES}"
    )
    for row_id, topic, log_ns, raw in database.execute(query, [after_id]):
        if topic in topics:
            yield row_id, (*topics[topic], log_ns, raw)
