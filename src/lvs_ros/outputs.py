"""Writing results so that a crash or a full disk never damages what was there."""

import ctypes
import fcntl
import glob
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lvs_ros.errors import InputError

_NAMED_PARTS = ("rss.csv", "claims.csv", "truth.csv", "metadata.yaml")
RECORDING_FILES = (*_NAMED_PARTS, "*.mcap", "*.db3", "*.mcap.zstd", "*.db3.zstd")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_recording_file(path: Path) -> bool:
    """Whether the name is that of a table or of a part of a bag."""
    return any(map(Path(path.name.lower()).match, RECORDING_FILES))


def whole_recording(path: Path) -> Path:
    """The folder, if `path` is a table or a bag's `metadata.yaml`, which mean nothing alone."""
    return path.parent if path.name.lower() in _NAMED_PARTS and path.is_file() else path


def check_writable(path: Path) -> None:
    """Refuse an output whose folder cannot be made or written to. Call it before long work."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        return
    folder = next(parent for parent in (*path.resolve().parents, path) if parent.exists())
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is a file. Choose another name.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {folder} is read-only. Choose another folder.")


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be written, or would spoil an input or another output.

    Call it before long work. An input that is a folder stands for the site file and the keys in it.
    """
    taken: set[Path] = set()
    for path in filter(None, inputs):
        within = [*path.glob("[sS]ite.y*ml"), *path.glob("*.key")] if path.is_dir() else []
        taken.update(file.resolve() for file in (path, *within))
    for path in filter(None, outputs):
        if path.resolve() in taken and (path.is_file() or not path.exists()):
            raise InputError(f"{path} is an input, or another output. Choose another name.")
        if is_recording_file(path) and (path.is_file() or path.resolve().parent in taken):
            raise InputError(f"{path} belongs to a recording. Choose another name for the output.")
        check_writable(path)
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path, overwrite: bool = False, tidy: bool = True) -> Iterator[Path]:
    """Yield a scratch path with the same name; on success it takes the place of `path`.

    The caller makes a file or a folder there. A recording's file, or a folder that is not empty,
    is replaced only with `overwrite`. A device or pipe is written to directly. `tidy` lists
    the folder, so a writer of many files turns it off and calls `remove_abandoned` once.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path
        return
    if not overwrite and path.is_file() and is_recording_file(path):
        raise InputError(f"{path} belongs to a recording. Choose another name for the output.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if tidy:
        remove_abandoned(path.parent, glob.escape(path.name[:50]))
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=f".{path.name[:50]}.partial-"))
    in_use = os.open(scratch, os.O_RDONLY)
    try:
        with suppress(OSError):  # Without locks, nothing is ever taken for abandoned either.
            fcntl.flock(in_use, fcntl.LOCK_EX)
        draft = scratch / path.name
        yield draft
        for written in [draft, *draft.rglob("*")]:
            _sync(written)
        if path.is_file() and draft.is_file():  # A private file stays private.
            draft.chmod(stat.S_IMODE(path.stat().st_mode & draft.stat().st_mode))
        if overwrite and path.exists() and (path.is_dir() or draft.is_dir()):
            _exchange(draft, path)
        else:
            draft.replace(path)
        _sync(path.parent)
    except OSError as error:
        # Name the output, and not its draft. A full disk names no file at all.
        if error.errno:
            error.filename = str(error.filename or path).replace(str(scratch), str(path.parent))
        else:
            error.args = (str(error).replace(str(scratch), str(path.parent)),)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os.close(in_use)


def remove_abandoned(folder: Path, pattern: str) -> None:
    """Remove the drafts that killed writers left, of outputs whose names match `pattern`."""
    for abandoned in folder.glob(f".{pattern}.partial-*"):
        with suppress(OSError), opened(abandoned) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(abandoned)


@contextmanager
def opened(path: Path) -> Iterator[int]:
    """The descriptor of a file or folder, to lock or to sync."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    if not path.is_symlink():
        with opened(path) as descriptor:
            os.fsync(descriptor)


def _exchange(draft: Path, path: Path) -> None:
    """Swap the two in one step, or in two on a file system that cannot."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename and rename(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(path), _RENAME_EXCHANGE) == 0:
        return
    old = path.rename(draft.with_name(f"{draft.name}.old"))
    try:
        draft.rename(path)
    except BaseException:
        old.rename(path)
        raise
