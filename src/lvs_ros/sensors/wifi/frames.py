"""From a captured packet to an 802.11 frame with a known sender and an intact checksum."""

from collections import Counter
from typing import NamedTuple
from zlib import crc32

from lvs_ros.sensors.wifi.radio_headers import (
    BAD_FCS,
    HAS_FCS,
    OWN_FRAME,
    PADDED,
    PARSERS,
    MalformedHeader,
)

MANAGEMENT, CONTROL, DATA = 0, 1, 2
_CRC_RESIDUE = 0x2144DF1C
"""The CRC-32 of any message followed by its own CRC-32."""
_CONTROL_WITH_SENDER = (2, 3, 4, 5, 8, 9, 10, 11, 15)
"""Trigger, TACK, report poll, NDP announcement, block ack and its request, PS-Poll, RTS, CF-Ack."""
_WRAPPER, _EXTENSION = 0x74, 0x64
"""First bytes of a control frame that carries another, and of the control frames of 802.11ad."""
_EXTENSIONS_WITH_SENDER = (2, 3, 4, 5, 7, 8, 9, 10)


class Frame(NamedTuple):
    time_ns: int
    transmitter: bytes
    rss_dbm: int | None
    """None where the card gave no reading, or one that cannot be true."""
    noise_dbm: int | None
    frequency_mhz: int | None
    content: bytes
    """The frame from its MAC header on, without the checksum."""


def plausible_dbm(value: int | None) -> int | None:
    """Drivers write 0, -128 or -127 for "no reading", and some overflow into positive values."""
    return value if value is not None and -127 < value < 0 else None


_PLAUSIBLE = {value: plausible_dbm(value) for value in (None, *range(-128, 128))}


def mac_bytes(address: str) -> bytes:
    return bytes.fromhex(address.replace(":", ""))


def _shortest_frame(first_byte: int) -> int:
    """The size of the MAC header, or 0 for a kind of frame that does not name its sender."""
    version, kind, subtype = first_byte & 3, first_byte >> 2 & 3, first_byte >> 4
    if version == 0 and kind in (MANAGEMENT, DATA):
        return 24
    return 16 if version == 0 and kind == CONTROL and subtype in _CONTROL_WITH_SENDER else 0


_SHORTEST = tuple(map(_shortest_frame, range(256)))


class FrameDecoder:
    """`drops` counts by cause the packets that give no frame."""

    def __init__(self) -> None:
        self.drops: Counter[str] = Counter()
        self.saw_dbm = False
        """Some packet, usable or not, had a plausible signal strength."""

    def decode(self, time_ns: int, link_type: int, packet: bytes, cut: int = 0) -> Frame | None:
        """`cut` is the number of bytes that the capture left off the packet's end."""
        parse = PARSERS.get(link_type)
        if parse is None:
            return self._drop("no_radio_header")
        try:
            start, flags, signal, noise, frequency = parse(packet)
        except MalformedHeader:
            return self._drop("malformed")
        if signal := _PLAUSIBLE[signal]:
            self.saw_dbm = True
        if flags & (OWN_FRAME | BAD_FCS):
            return self._drop("own_frame" if flags & OWN_FRAME else "bad_checksum")
        content = packet[start:]
        if len(content) < 10:
            return self._drop("cut_by_snap_length" if cut > 0 else "malformed")
        if flags & HAS_FCS and cut <= 0:
            # Drivers pass on damaged frames without flagging them.
            if crc32(_unpadded(content) if flags & PADDED else content) != _CRC_RESIDUE:
                return self._drop("bad_checksum")
            content = content[:-4]
        shortest = _SHORTEST[content[0]]
        if not shortest:
            if content[0] == _WRAPPER and len(content) > 10 and _SHORTEST[content[10]] == 16:
                content = content[10:12] + content[2:10] + content[16:]
            elif content[0] != _EXTENSION or content[1] & 0x0F not in _EXTENSIONS_WITH_SENDER:
                return self._drop("no_transmitter")
            shortest = 16
        if len(content) < shortest:
            return self._drop("cut_by_snap_length" if cut > 0 else "malformed")
        fields = time_ns, content[10:16], signal, _PLAUSIBLE[noise], frequency or None, content
        return tuple.__new__(Frame, fields)  # as Frame(*fields), in half the time

    def _drop(self, cause: str) -> Frame | None:
        self.drops[cause] += 1
        return None


def qos_offset(content: bytes) -> int | None:
    """Where a QoS data frame has its QoS field: after the fourth address, if there is one."""
    if content[0] & 0x8C != 0x88:
        return None
    return 30 if content[1] & 3 == 3 else 24


def _unpadded(content: bytes) -> bytes:
    """Without the bytes that the driver put after the header, which the checksum leaves out."""
    if content[0] >> 2 & 3 != DATA:
        return content
    header = 30 if content[1] & 3 == 3 else 24
    if qos_offset(content):
        header += 6 if content[1] & 0x80 else 2
    if len(content) - 4 <= header:
        return content
    return content[:header] + content[header + -header % 4 :]
