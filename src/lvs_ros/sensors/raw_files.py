"""The bytes of a capture or a log, which may be gzipped and may have been cut short."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from lvs_ros.progress import Progress, silent

_CHUNK_BYTES = 1 << 20


def read_chunks(path: Path, notes: list[str], progress: Progress = silent) -> Iterator[bytes]:
    """The content, piece by piece. Damaged compression ends it early, with a note."""
    size = max(path.stat().st_size, 1)
    with path.open("rb") as file:
        stream: io.BufferedIOBase = file
        if file.peek(2).startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=file)
        try:
            while chunk := stream.read1(_CHUNK_BYTES):
                progress(f"Reading {path.name}", file.tell() / size)
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile):
            notes.append(f"{path}: the gzip stream is cut or damaged; read up to that point.")


def first_bytes(path: Path) -> bytes:
    """Enough of the content to tell its kind."""
    return next(read_chunks(path, []), b"")
