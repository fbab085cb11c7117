"""Capture files: pcap and pcapng, in either byte order, plain or gzipped.

They are read here because dpkt applies a pcapng's first interface to all of its packets, and
gives times as floats.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.sensors.raw_files import first_bytes, read_chunks
from lvs_ros.sensors.wifi.frames import Frame, FrameDecoder

MAX_RECORD_BYTES = 16 << 20
"""A longer record is damage: capture tools stop at 256 KiB."""

Packet = tuple[int, int, bytes, int]
"""Time (Unix ns), link type, the captured bytes, and how many more were left off."""

# Magic number: byte order, nanoseconds per tick, size of a record's header.
_PCAP = {
    magic.to_bytes(4, order): (symbol, tick_ns, header)  # type: ignore[arg-type]
    for magic, tick_ns, header in (
        (0xA1B2C3D4, 1000, 16),
        (0xA1B23C4D, 1, 16),
        (0xA1B2CD34, 1000, 24),
    )
    for order, symbol in (("little", "<"), ("big", ">"))
}
_SECTION_MAGIC = b"\n\r\r\n"
_BYTE_ORDER = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
_LINK_NAMES = {
    1: "Ethernet",
    105: "802.11 without a radio header",
    113: "Linux cooked",
    119: "Prism",
    163: "AVS",
    276: "Linux cooked",
}


class _Damaged(Exception):
    """The rest of the file cannot be read."""


@dataclass(frozen=True)
class _Interface:
    link_type: int
    ticks_per_s: int
    offset_ns: int


def is_capture(path: Path) -> bool:
    """Whether the file starts like a capture, whatever its name."""
    magic = first_bytes(path)[:4]
    return magic in _PCAP or magic == _SECTION_MAGIC


class Capture:
    """A capture file, read as a stream. `notes` and `decoder.drops` fill as it is read."""

    def __init__(self, path: Path, progress: Progress = silent) -> None:
        if not is_capture(path):
            raise InputError(f"{path} is not a pcap or pcapng file, nor named .csv.")
        self.path = path
        self.notes: list[str] = []
        self.decoder = FrameDecoder()
        self._progress = progress
        self._link_types: set[int] = set()

    def frames(self) -> Iterator[Frame]:
        """The intact frames that name their sender, in the file's order."""
        return filter(None, starmap(self.decoder.decode, self.packets()))

    def packets(self) -> Iterator[Packet]:
        chunks = read_chunks(self.path, self.notes, self._progress)
        first = _extend(b"", chunks, 24)
        try:
            yield from (self._pcap if first[:4] in _PCAP else self._pcapng)(first, chunks)
        except (_Damaged, struct.error):
            self.notes.append(f"{self.path} is cut short or damaged; read up to that point.")

    def require_dbm(self) -> None:
        """After reading: refuse a capture that holds no signal strength at all."""
        if self.decoder.saw_dbm:
            return
        if next(Capture(self.path).packets(), None) is None:
            cause = "it holds no packet"
        elif self._link_types <= _LINK_NAMES.keys():
            cause = f"its link type is {_LINK_NAMES[min(self._link_types)]}, not radiotap or PPI"
        else:
            cause = "no packet has a signal between -126 and -1 dBm in a radiotap or PPI header"
        raise InputError(
            " ".join([*self.notes, f"{self.path} has no dBm readings: {cause}."])
            + " Capture in monitor mode, with a card whose driver reports signal strength."
        )

    def _pcap(self, data: bytes, chunks: Iterator[bytes]) -> Iterator[Packet]:
        order, tick_ns, header = _PCAP[data[:4]]
        link_type = struct.unpack_from(order + "I", data, 20)[0] & 0xFFFF
        self._link_types.add(link_type)
        unpack = struct.Struct(order + "IIII").unpack_from
        at, end = 24, len(data)
        while True:
            if (start := at + header) > end:
                if not (data := _extend(data[at:], chunks, header)):
                    return
                at, start, end = 0, header, len(data)
            seconds, ticks, size, full_size = unpack(data, at)
            if start + size > end:
                data = _whole(data[at:], chunks, header + size)
                start, end = header, len(data)
            at = start + size
            time_ns = seconds * 1_000_000_000 + ticks * tick_ns
            yield time_ns, link_type, data[start:at], full_size - size

    def _pcapng(self, data: bytes, chunks: Iterator[bytes]) -> Iterator[Packet]:
        interfaces: list[_Interface] = []
        for order, kind, body in _blocks(data, chunks):
            if kind in (_PACKET, _OLD_PACKET):
                layout = order + ("IIIII" if kind == _PACKET else "H2xIIII")
                number, high, low, size, full_size = struct.unpack_from(layout, body)
                if number >= len(interfaces) or 20 + size > len(body):
                    raise _Damaged
                source = interfaces[number]
                time_ns = (high << 32 | low) * 10**9 // source.ticks_per_s + source.offset_ns
                if 0 <= time_ns < 2**63:
                    yield time_ns, source.link_type, body[20 : 20 + size], full_size - size
                else:
                    self.decoder.drops["no_time"] += 1
            elif kind == _SIMPLE_PACKET:
                self.decoder.drops["no_time"] += 1
            elif kind == _INTERFACE:
                interfaces.append(_interface(order, body))
                self._link_types.add(interfaces[-1].link_type)
            elif kind == _SECTION:
                interfaces = []


def _blocks(data: bytes, chunks: Iterator[bytes]) -> Iterator[tuple[str, int, bytes]]:
    """Byte order, type and body of each pcapng block."""
    order, at = "<", 0
    while True:
        if at + 12 > len(data):
            data, at = _extend(data[at:], chunks, 12), 0
            if not data:
                return
        if data.startswith(_SECTION_MAGIC, at):
            order = _BYTE_ORDER.get(data[at + 8 : at + 12], "")
        kind, size = struct.unpack_from(order + "II", data, at)
        if not order or size < 12:
            raise _Damaged
        if at + size > len(data):
            data, at = _whole(data[at:], chunks, size), 0
        yield order, kind, data[at + 8 : at + size - 4]
        at += size


def _interface(order: str, body: bytes) -> _Interface:
    ticks_per_s, offset_s = 10**6, 0
    at = 8
    while at + 4 <= len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        if code == _RESOLUTION_OPTION:
            (power,) = struct.unpack_from("B", body, at + 4)
            ticks_per_s = 2 ** (power & 0x7F) if power & 0x80 else 10**power
        elif code == _OFFSET_OPTION:
            (offset_s,) = struct.unpack_from(order + "q", body, at + 4)
        at += 4 + size + -size % 4
    return _Interface(struct.unpack_from(order + "H", body)[0], ticks_per_s, offset_s * 10**9)


def _extend(data: bytes, chunks: Iterator[bytes], size: int) -> bytes:
    """`data` continued to at least `size` bytes, or to the end of the file."""
    pieces, length = [data], len(data)
    while length < size and (chunk := next(chunks, b"")):
        pieces.append(chunk)
        length += len(chunk)
    return b"".join(pieces)


def _whole(data: bytes, chunks: Iterator[bytes], size: int) -> bytes:
    if size > MAX_RECORD_BYTES or len(data := _extend(data, chunks, size)) < size:
        raise _Damaged
    return data
