"""Keeps a long recording's rows on disk, and gives them back in order of time."""

import json
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import lz4.block
import numpy as np

from lvs_ros.engine.observations import Ints
from lvs_ros.engine.traffic import CLAIM, RSS, Rows
from lvs_ros.recordings.recording import TRUTH

ROWS_PER_SLICE = 50_000
_BYTES_IN_MEMORY = 2**23
TimeOf = Callable[[Rows], Ints]


@dataclass(frozen=True)
class _Chunk:
    first_ns: int
    dtype: np.dtype[Any]
    offset: int
    size: int


def stamps(rows: Rows) -> Ints:
    return rows["time_ns"]


class Spool:
    """Chunks of claims, readings and truth in an unnamed temporary file.

    Only chunks that overlap in time are in memory together, so a time-ordered recording needs
    the same memory at any length, and any other order still comes out sorted.

    Args:
        time_of: The time by which rows are sorted and sliced.
    """

    def __init__(self, time_of: TimeOf = stamps) -> None:
        self._time_of = time_of
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunks: list[_Chunk] = []

    def add(self, rows: Rows) -> None:
        if len(rows):
            rows = rows[np.argsort(self._time_of(rows), kind="stable")]
            data = lz4.block.compress(_pack(rows))
            offset = self._file.seek(0, 2)
            self._chunks.append(_Chunk(int(self._time_of(rows)[0]), rows.dtype, offset, len(data)))
            try:
                self._file.write(data)
            except OSError as error:
                error.filename = f"a temporary file in {tempfile.gettempdir()} (set TMPDIR)"
                raise

    def slices(self) -> Iterator[tuple[Rows, Rows, Rows]]:
        """Claims, readings and truth, all of which are earlier than those of the next slice."""
        chunks = sorted(self._chunks, key=lambda chunk: chunk.first_ns)
        held: list[Rows] = []
        fresh = left = 0
        for chunk, following in zip(chunks, [*chunks[1:], None], strict=False):
            self._file.seek(chunk.offset)
            held.append(_unpack(lz4.block.decompress(self._file.read(chunk.size)), chunk.dtype))
            fresh += len(held[-1])
            # Waiting for as many rows as were left over keeps the work linear in any order.
            if following and fresh < max(ROWS_PER_SLICE, left):
                continue
            ends = [
                np.searchsorted(self._time_of(rows), following.first_ns) if following else len(rows)
                for rows in held
            ]
            due = [rows[:end] for rows, end in zip(held, ends, strict=True) if end]
            held = [rows[end:] for rows, end in zip(held, ends, strict=True) if end < len(rows)]
            fresh, left = 0, sum(map(len, held))
            if due:
                yield _joined(due, CLAIM), _joined(due, RSS), _joined(due, TRUTH)


def _joined(parts: list[Rows], dtype: np.dtype[Any]) -> Rows:
    return np.concatenate([np.empty(0, dtype), *(rows for rows in parts if rows.dtype == dtype)])


def _pack(rows: Rows) -> bytes:
    """Column after column. Text is a JSON list of the distinct ids, and an index into it."""
    ids: dict[str, int] = {}
    columns = []
    for name in rows.dtype.names or ():
        column = rows[name]
        if column.dtype == object:
            texts = column.tolist()
            for text in set(texts):
                ids.setdefault(text, len(ids))
            column = np.fromiter(map(ids.__getitem__, texts), np.int64, len(texts))
        columns.append(column.tobytes())
    return b"".join([json.dumps(list(ids)).encode(), b"\n", *columns])


def _unpack(data: bytes, dtype: np.dtype[Any]) -> Rows:
    head, _, body = data.partition(b"\n")
    ids, names = np.array(json.loads(head), object), dtype.names or ()
    columns = np.frombuffer(body, np.int64).reshape(len(names), -1)
    rows = np.zeros(columns.shape[1], dtype)
    for name, column in zip(names, columns, strict=True):
        rows[name] = ids[column] if dtype[name].kind == "O" else column.view(dtype[name])
    return rows
