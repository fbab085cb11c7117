import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_support import CAR1, dot11, radiotap, with_fcs

from lvs_ros.sensors.wifi.frames import FrameDecoder
from lvs_ros.sensors.wifi.radio_headers import (
    PPI,
    RADIOTAP,
    MalformedHeader,
    parse_ppi,
    parse_radiotap,
)


def header(words, fields):
    start = struct.pack(f"<BBH{len(words)}I", 0, 0, 4 + 4 * len(words) + len(fields), *words)
    return start + fields


def ppi(frame, flags=0, before=b"", options=0):
    fields = before + struct.pack("<HH8xHHHH2xbb", 2, 20, flags, 12, 5180, 0, -70, -92)
    return struct.pack("<BBHI", 0, options, 8 + len(fields), 105) + fields + frame


ATHEROS = header(
    [0xA000402F, 0x00000820], struct.pack("<4xQBBHHbxHbB", 2**60, 0, 2, 2462, 0xA0, -47, 0, -49, 0)
)


def test_two_presence_words_push_the_timestamp_to_offset_16():
    assert len(ATHEROS) == 36
    assert struct.unpack_from("<Q2xH2xb", ATHEROS, 16) == (2**60, 2462, -47)
    assert parse_radiotap(ATHEROS) == (36, 0, -47, None, 2462)


def test_every_truncation_is_a_counted_error():
    decoder, packet = FrameDecoder(), ATHEROS + dot11(body=b"")
    assert all(decoder.decode(0, RADIOTAP, packet[:size]) is None for size in range(len(packet)))
    assert decoder.drops == {"malformed": len(packet)}
    assert decoder.decode(0, RADIOTAP, packet).rss_dbm == -47


def test_a_length_too_short_for_its_fields_is_malformed():
    with pytest.raises(MalformedHeader):
        parse_radiotap(ATHEROS[:2] + struct.pack("<H", 30) + ATHEROS[4:])


def test_several_antennas_give_the_combined_signal():
    chains = header([0xA0000020, 0xA0000820, 0x00000820], struct.pack("bbBbB", -50, -52, 0, -57, 1))
    assert FrameDecoder().decode(0, RADIOTAP, chains + dot11()).rss_dbm == -50


@pytest.mark.parametrize("skip", [0, 1, 5, 300])
def test_a_vendor_namespace_is_skipped_by_its_own_length(skip):
    fields = b"\0\0" + b"OUI\1" + struct.pack("<H", skip) + b"\xdd" * skip + b"\0" * (skip % 2)
    words = [0xC0000002, 0xA00000FF, 0x00000028]
    packet = header(words, fields + struct.pack("<HHb", 5900, 0, -66))
    assert parse_radiotap(packet)[2:] == (-66, None, 5900)


def test_fields_before_an_unknown_one_are_kept():
    packet = header([0x80000020, 0xA0000001, 0x40], struct.pack("b7x", -55))
    assert parse_radiotap(packet)[2:] == (-55, None, 0)


def test_the_extended_channel_field_gives_the_frequency():
    packet = header([1 << 18 | 1 << 5], struct.pack("<b3xIHBB", -55, 0, 5745, 149, 0))
    assert parse_radiotap(packet)[4] == 5745


@pytest.mark.parametrize(("before", "options"), [(b"", 0), (b"\7\0\1\0x", 0), (b"\7\0\1\0xpad", 1)])
def test_ppi_finds_the_common_field(before, options):
    frame = FrameDecoder().decode(0, PPI, ppi(with_fcs(dot11()), 1, before, options))
    assert frame[1:5] == (CAR1, -70, -92, 5180)


@pytest.mark.parametrize(
    ("link_type", "packet"),
    [
        (RADIOTAP, radiotap(dot11(), flags=0x50)),
        (RADIOTAP, radiotap(dot11()).replace(b"payload", b"pAyload")),
        (RADIOTAP, header([1 << 14 | 1 << 5], struct.pack("<bxH", -50, 2)) + dot11()),
        (PPI, ppi(with_fcs(dot11()), flags=5)),
        (PPI, ppi(dot11() + b"oops", flags=1)),
    ],
    ids=["flagged", "not flagged", "bad preamble", "ppi flagged", "ppi not flagged"],
)
def test_a_bad_checksum_is_dropped(link_type, packet):
    decoder = FrameDecoder()
    assert decoder.decode(0, link_type, packet) is None
    assert decoder.drops == {"bad_checksum": 1}


def test_the_checksum_leaves_out_padding_and_is_not_sought_in_a_cut_frame():
    packet = radiotap(dot11(priority=3), flags=0x30).replace(b"payload", b"\0\0payload")
    assert FrameDecoder().decode(0, RADIOTAP, packet)
    assert FrameDecoder().decode(0, RADIOTAP, radiotap(dot11())[:-9], cut=9)


@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=4), st.binary(max_size=120))
def test_any_presence_words_parse_or_are_refused(words, fields):
    words = [word | 1 << 31 for word in words[:-1]] + [words[-1] & ~(1 << 31)]
    packet = header(words, fields)
    with suppress(MalformedHeader):
        assert parse_radiotap(packet)[0] == len(packet)
    with suppress(MalformedHeader):
        wrapped = struct.pack("<BBHI", 0, 1, 8 + len(fields), 105) + fields
        assert parse_ppi(wrapped)[0] == len(wrapped)
