"""Reads any rosbag2: a folder or a bare file, MCAP or sqlite3, compressed, split or cut."""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml
import zstandard

from lvs_ros.errors import InputError
from lvs_ros.messages import Message, wire
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.bags import mcap_file, sqlite_file
from lvs_ros.recordings.bags.storage import MAX_EXPANSION, MAX_RECORD_BYTES, Damaged, Stored, Wanted
from lvs_ros.recordings.cells import seconds_text

_STORAGE_FILE = re.compile(r".*\.(mcap|db3)(\.zstd)?", re.I)
_MAX_METADATA_BYTES = 2**20


class BagReader:
    """The storage files decide what is read; `metadata.yaml` only tells which are missing.

    Args:
        notes: Receives what was lost.
    """

    def __init__(self, path: Path, notes: list[str] | None = None) -> None:
        self.path = path
        self.notes = [] if notes is None else notes
        self._files = [path]
        if path.is_dir():
            names = {file.name for file in path.iterdir() if _STORAGE_FILE.fullmatch(file.name)}
            names -= {f"{name}.zstd" for name in names}
            self._files = [path / name for name in sorted(names, key=lambda n: (len(n), n))]
            if not names:
                raise InputError(f"{path} holds no .mcap or .db3 file.")
            self._note_missing_files()

    def _note_missing_files(self) -> None:
        try:
            with (self.path / "metadata.yaml").open("rb") as file:
                tree = yaml.load(file.read(_MAX_METADATA_BYTES), yaml.BaseLoader)
            listed = tree["rosbag2_bagfile_information"]["relative_file_paths"]
            names = [Path(name).name.removesuffix(".zstd") for name in listed]
        except (OSError, yaml.YAMLError, KeyError, TypeError, RecursionError):
            self.notes.append(
                f"{self.path} has no usable metadata.yaml, as after a power loss. Its storage "
                "files are read without it."
            )
            return
        present = {file.name.removesuffix(".zstd") for file in self._files}
        if missing := [name for name in names if name not in present]:
            self.notes.append(f"{self.path} lacks {', '.join(missing[:9])}; that part is lost.")

    def messages(self, wanted: Wanted, progress: Progress = silent) -> Iterator[Stored]:
        """Topic, type, log time and serialised bytes, in the order in which they were written."""
        for number, file in enumerate(self._files):

            def advance(share: float, number: int = number) -> None:
                progress("Reading the bag", (number + share) / len(self._files))

            log_ns = None
            try:
                for topic, type_name, log_ns, raw in self._read(file, wanted, advance):
                    if raw.startswith(zstandard.FRAME_HEADER):
                        raw = _decompressed(raw)
                    yield topic, type_name, log_ns, raw
            except Damaged as fault:
                kept = (
                    "No usable message is left in it."
                    if log_ns is None
                    else f"Its whole messages are kept; any after {seconds_text(log_ns)} are lost."
                )
                self.notes.append(f"{file} {fault}. {kept}")

    def _read(
        self, path: Path, wanted: Wanted, advance: Callable[[float], None], packed: bool = True
    ) -> Iterator[Stored]:
        size = path.stat().st_size
        with path.open("rb") as file:
            magic = file.read(len(mcap_file.MAGIC))
            if magic == mcap_file.MAGIC:
                for count, message in enumerate(mcap_file.read_mcap(file, size, wanted)):
                    if count % 1024 == 0:
                        advance(file.tell() / size)
                    yield message
            elif magic == sqlite_file.MAGIC:
                yield from sqlite_file.read_sqlite(path, wanted, advance)
            elif magic.startswith(zstandard.FRAME_HEADER) and packed:
                file.seek(0)
                with tempfile.NamedTemporaryFile() as plain:
                    try:
                        for block in zstandard.ZstdDecompressor().read_to_iter(file):
                            plain.write(block)
                            if plain.tell() > MAX_RECORD_BYTES + MAX_EXPANSION * size:
                                raise Damaged("unpacks past the limit on size")
                    except zstandard.ZstdError:
                        pass  # What was unpacked is a cut file, and is reported as one.
                    plain.flush()
                    yield from self._read(Path(plain.name), wanted, advance, packed=False)
            else:
                raise Damaged("is neither MCAP nor sqlite3" if magic else "is empty")


def _decompressed(raw: bytes) -> bytes:
    try:
        return zstandard.ZstdDecompressor().stream_reader(raw).read(MAX_EXPANSION * len(raw))
    except zstandard.ZstdError:
        return b""


def read_messages(
    path: str | Path, type_name: str, notes: list[str] | None = None
) -> Iterator[tuple[str, int, Message]]:
    """Topic, log time and message for one of our types or a standard one, on every topic.

    Args:
        type_name: Such as "sensor_msgs/msg/NavSatFix".
        notes: Receives what was lost.
    """
    bag, malformed = BagReader(Path(path), notes), 0
    for topic, _, log_ns, raw in bag.messages(lambda _, kind: kind == type_name):
        if (message := wire.deserialize(raw, type_name)) is None:
            malformed += 1
        else:
            yield topic, log_ns, message
    if malformed:
        bag.notes.append(f"{path}: {malformed:,} malformed messages are skipped.")
