"""The headers that a monitor-mode driver puts before each frame: radiotap and PPI.

Field sizes and alignments are those of radiotap.org and of the PPI header specification 1.0.
"""

import struct
from collections.abc import Callable
from functools import lru_cache

HAS_FCS, PADDED, BAD_FCS = 0x10, 0x20, 0x40
"""Bits of radiotap's flags field. PPI's flags are translated into them."""
OWN_FRAME = 0x100
"""Not one of radiotap's flags: the card sent this frame itself."""
RADIOTAP, PPI = 127, 192
"""Link types, as capture files number them."""

Radio = tuple[int, int, int | None, int | None, int]
"""Header length, flags, signal (dBm), noise (dBm) and frequency (MHz, 0 if unknown)."""


class MalformedHeader(ValueError):
    """The header is cut short or contradicts itself."""


# Alignment and size of radiotap fields 0 to 27. Nothing after an unknown field can be located.
_FIELDS = (
    *((8, 8), (1, 1), (1, 1), (2, 4), (2, 2), (1, 1), (1, 1), (2, 2), (2, 2), (2, 2)),
    *((1, 1), (1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (1, 1), (1, 1), (4, 8), (1, 3)),
    *((4, 8), (2, 12), (8, 12), (2, 12), (2, 12), (2, 6), (1, 1), (2, 4)),
)
_FLAGS, _CHANNEL, _SIGNAL, _NOISE, _RX_FLAGS, _TX_FLAGS, _XCHANNEL = 1, 3, 5, 6, 14, 15, 18
_RADIOTAP_NEXT, _VENDOR_NEXT = 1 << 29, 1 << 30
_BAD_PLCP = 0x02
_SIGNED = (*range(128), *range(-128, 0))

_Layout = tuple[int, int, int, int, int, bool, int]
"""Offsets (0 if absent) of flags, RX flags, signal, noise, frequency; sent by us; bytes needed."""


def parse_radiotap(packet: bytes) -> Radio:
    """Where a card gives several signals, the first is the combined one and the rest are chains."""
    if len(packet) < 8 or packet[0]:
        raise MalformedHeader
    length = packet[2] | packet[3] << 8
    if not 8 <= length <= len(packet):
        raise MalformedHeader
    words_end = 8
    while packet[words_end - 1] & 0x80:
        words_end += 4
        if words_end > length:
            raise MalformedHeader
    words = packet[4:words_end]
    layout = _fixed_layout(words) or _locate(words, packet[:length])
    flags_at, rx_flags_at, signal_at, noise_at, frequency_at, sent, needed = layout
    if needed > length:
        raise MalformedHeader
    flags = packet[flags_at] if flags_at else 0
    if rx_flags_at and packet[rx_flags_at] & _BAD_PLCP:
        flags |= BAD_FCS
    return (
        length,
        flags | OWN_FRAME if sent else flags,
        _SIGNED[packet[signal_at]] if signal_at else None,
        _SIGNED[packet[noise_at]] if noise_at else None,
        packet[frequency_at] | packet[frequency_at + 1] << 8 if frequency_at else 0,
    )


@lru_cache(maxsize=256)
def _fixed_layout(words: bytes) -> _Layout | None:
    """The layout, unless a vendor's data, whose length varies, comes before standard fields."""
    marks = [word & (_VENDOR_NEXT | _RADIOTAP_NEXT) for (word,) in struct.iter_unpack("<I", words)]
    if _VENDOR_NEXT in marks and _RADIOTAP_NEXT in marks[marks.index(_VENDOR_NEXT) :]:
        return None
    return _locate(words, b"")


def _locate(words: bytes, header: bytes) -> _Layout:
    """Walk the presence words. Alignment counts from the start of the header."""
    found: dict[int, int] = {}
    offset = 4 + len(words)
    first_bit, in_vendor = 0, False
    for (word,) in struct.iter_unpack("<I", words):
        bits = [] if in_vendor else [first_bit + bit for bit in range(29) if word >> bit & 1]
        for bit in bits:
            if bit < len(_FIELDS):
                alignment, size = _FIELDS[bit]
                offset += -offset % alignment
                found.setdefault(bit, offset)
                offset += size
        if bits and bits[-1] >= len(_FIELDS):
            break
        first_bit += 32
        if word & _VENDOR_NEXT:
            offset += offset % 2 + 6
            offset += int.from_bytes(header[offset - 2 : offset], "little")
            in_vendor = True
        elif word & _RADIOTAP_NEXT:
            first_bit, in_vendor = 0, False
    read = (_FLAGS, _RX_FLAGS, _SIGNAL, _NOISE, _CHANNEL, _XCHANNEL)
    flags, rx_flags, signal, noise, channel, xchannel = (found.get(bit, 0) for bit in read)
    return (
        flags,
        rx_flags,
        signal,
        noise,
        channel or (xchannel and xchannel + 4),
        _TX_FLAGS in found and not signal,
        max((found[bit] + _FIELDS[bit][1] for bit in read if bit in found), default=0),
    )


_PPI_HEADER = struct.Struct("<BBHI")
_PPI_FIELD = struct.Struct("<HH")
_PPI_COMMON = struct.Struct("<8xH2xH4xbb")
_PPI_COMMON_TYPE, _PPI_ALIGNED, _PLAIN_80211 = 2, 0x01, 105
_PPI_HAS_FCS, _PPI_DAMAGED = 0x01, 0x04 | 0x08


def parse_ppi(packet: bytes) -> Radio:
    """Reads the 802.11-Common field, or a radiotap header that PPI wraps."""
    if len(packet) < _PPI_HEADER.size:
        raise MalformedHeader
    version, options, length, link_type = _PPI_HEADER.unpack_from(packet)
    if version or not _PPI_HEADER.size <= length <= len(packet):
        raise MalformedHeader
    if link_type == RADIOTAP:
        inner = parse_radiotap(packet[length:])
        return (length + inner[0], *inner[1:])
    if link_type != _PLAIN_80211:
        raise MalformedHeader
    offset = _PPI_HEADER.size
    while offset + _PPI_FIELD.size <= length:
        kind, size = _PPI_FIELD.unpack_from(packet, offset)
        offset += _PPI_FIELD.size
        if kind == _PPI_COMMON_TYPE:
            if size < _PPI_COMMON.size or offset + size > length:
                raise MalformedHeader
            state, frequency, signal, noise = _PPI_COMMON.unpack_from(packet, offset)
            flags = HAS_FCS * bool(state & _PPI_HAS_FCS) | BAD_FCS * bool(state & _PPI_DAMAGED)
            return length, flags, signal, noise, frequency
        offset += size + (-size % 4 if options & _PPI_ALIGNED else 0)
    return length, 0, None, None, 0


PARSERS: dict[int, Callable[[bytes], Radio]] = {RADIOTAP: parse_radiotap, PPI: parse_ppi}
