"""Writes a rosbag2 folder message by message, with the definitions of its types."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from lvs_ros.errors import InputError
from lvs_ros.messages import SITE_TOPIC, TOPIC_TYPES, wire

_FOREVER = interfaces.QosTime(2**31 - 1, 2**32 - 1)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_FOREVER,
    lifespan=_FOREVER,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_FOREVER,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """A context manager that makes the folder `path`, which must not exist.

    Whatever was written before a `flush` survives a kill or a power loss. Leaving the block
    closes the bag properly, also on an error or Ctrl-C. A full disk raises OSError.

    Args:
        storage: "mcap" or "sqlite3".
    """

    def __init__(self, path: str | Path, storage: str = "mcap") -> None:
        self.path = Path(path)
        self.count = 0
        if self.path.exists():
            raise InputError(f"{path} exists. Choose another name for the bag.")
        if storage == "sqlite3" and not set("?#%").isdisjoint(str(path)):
            raise InputError(f"{path}: the path of a sqlite3 bag cannot hold ?, # or %.")
        self._bag = Writer(self.path, version=8, storage_plugin=StoragePlugin[storage.upper()])
        self._connections: dict[tuple[str, str], interfaces.Connection] = {}

    def __enter__(self) -> "BagWriter":
        with self._disk_errors():
            self._bag.open()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with self._disk_errors():
                self._bag.close()
        finally:
            with suppress(OSError, sqlite3.Error):
                self._bag.abort()

    def write(self, topic: str, type_name: str, log_ns: int, raw: bytes) -> None:
        """Append a serialised message of one of our types or a standard one.

        Args:
            topic: In full, such as "/lvs/claims".
            type_name: Such as "lvs_ros/msg/PositionClaim".
            log_ns: When it arrived. Replay judges lateness by this.
        """
        try:
            connection = self._connections.get((topic, type_name))
            self._bag.write(connection or self._connect(topic, type_name), log_ns, raw)
        except (OSError, sqlite3.OperationalError):
            with self._disk_errors():
                raise
        self.count += 1

    def flush(self) -> None:
        """Put everything so far on the disk. Call it about once a second while recording."""
        storage: Any = self._bag.storage  # rosbags has no public way to do this.
        with self._disk_errors():
            if self._bag.storage_plugin is StoragePlugin.SQLITE3:
                storage.conn.commit()
            else:
                if storage.chunk.msgs:
                    storage.close_chunk()
                storage.bio.flush()
                os.fsync(storage.bio.fileno())

    def _connect(self, topic: str, type_name: str) -> interfaces.Connection:
        connection = self._connections[topic, type_name] = self._bag.add_connection(
            topic,
            type_name,
            typestore=wire.typestore(),
            msgdef=wire.definitions().get(type_name),  # Ours keep their comments.
            rihs01=wire.typestore().hash_rihs01(type_name),
            offered_qos_profiles=[_LATCHED] if type_name == TOPIC_TYPES[SITE_TOPIC] else [],
        )
        return connection

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise OSError(f"Cannot write {self.path}: {error}") from error
