"""Writing results so that a crash or a full disk never damages what was there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name; on success it takes the place of `path`.

    The caller makes a file or a folder there. A folder replaces only a missing or empty one.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=f".{path.name}.partial-"))
    try:
        draft = scratch / path.name
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            descriptor = os.open(file, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
