import csv
import gzip
import json
import lzma
import random
import struct
from collections import defaultdict
from datetime import date, datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_support import SECOND, nmea_epoch, sentence
from pyproj import Transformer

from lvs_ros.errors import InputError
from lvs_ros.sensors.gnss.files import read_track

MIDNIGHT = int(datetime(2024, 1, 1, tzinfo=timezone.utc).timestamp()) * SECOND
TIMES = [MIDNIGHT + n * SECOND // 2 for n in range(-4, 4)]
PLACES = [(-33.5 + n / 1e4, -70.25 - n / 1e4) for n in range(8)]
GPS_AHEAD_NS = (18 - 315_964_800) * SECOND


def nmea(kinds):
    return [nmea_epoch(at, *place, kinds=kinds) for at, place in zip(TIMES, PLACES, strict=True)]


def ubx(number, layout, *values):
    payload = struct.pack("<" + layout, *values)
    body = struct.pack("<BBH", 1, number, len(payload)) + payload
    first = np.cumsum(list(body))
    return b"\xb5\x62" + body + bytes([first[-1] % 256, first.sum() % 256])


def ubx_epoch(time_ns, place, kinds, valid=True):
    week, week_ms = divmod((time_ns + GPS_AHEAD_NS) // 10**6, 604_800_000)
    rounded = (time_ns + SECOND // 2) // SECOND  # so the nanoseconds are negative at half past
    utc = datetime.fromtimestamp(rounded, timezone.utc).timetuple()[:6]
    nano, (north, east) = time_ns - rounded * SECOND, (round(a * 1e7) for a in place)
    ecef = [round(m * 100) for m in Transformer.from_crs(4979, 4978).transform(*place, 500)]
    pvt = (week_ms, *utc, 7, nano, 3, valid, east, north, 1500, 2000, 9_000_000)
    messages = {
        "PVT": ubx(0x07, "IH5BB4xiBB2xii8xI16xii24x", *pvt),
        "PVT7": ubx(0x07, "IH5BB4xiBB2xii8xI16xii16x", *pvt),
        "POSLLH": ubx(0x02, "Iii8xI4x", week_ms, east, north, 1500),
        "STATUS": ubx(0x03, "IBB10x", week_ms, 3, valid),
        "TIMEUTC": ubx(0x21, "I4xiH5BB", week_ms, nano, *utc, 7),
        "TIMEGPS": ubx(0x20, "IihbB4x", week_ms, 0, week, 18, 7),
        "SOL": ubx(0x06, "IihBB3iI24x", week_ms, 0, week, 3, 12 + valid, *ecef, 200),
        "POSECEF": ubx(0x01, "I3iI", week_ms, *ecef, 200),
    }
    return b"".join(messages[kind] for kind in kinds.split())


def binary(kinds, valid=True):
    return [ubx_epoch(*epoch, kinds, valid) for epoch in zip(TIMES, PLACES, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read(parts, **options):
        (tmp_path / "log").write_bytes(b"".join(parts))
        return read_track(tmp_path / "log", **options)

    return read


def assert_whole(track, shift_ns=0):
    assert [fix.time_ns + shift_ns for fix in track.fixes] == TIMES
    np.testing.assert_allclose(
        [(f.latitude, f.longitude) for f in track.fixes], PLACES, atol=2e-7, rtol=0
    )


@pytest.mark.parametrize("kinds", ["RMC", "GGA RMC GLL", "ZDA GGA", "GLL ZDA", "GNS ZDA"])
def test_nmea_gives_one_fix_per_epoch_across_midnight(read, kinds):
    assert_whole(read(nmea(kinds)))


@pytest.mark.parametrize(
    "kinds", ["PVT", "PVT7", "SOL", "POSLLH SOL", "STATUS POSLLH TIMEUTC", "POSECEF TIMEGPS"]
)
def test_each_generation_of_ubx_gives_the_same_fixes(read, kinds):
    assert_whole(read(binary(kinds)))


@pytest.mark.parametrize("dated", [0, 3, 4, 7])
def test_one_date_is_carried_both_ways(read, dated):
    epochs = nmea("GGA")
    epochs[dated] = nmea("GGA RMC")[dated]
    assert_whole(read(epochs))


def test_a_log_without_a_date_says_so_or_takes_the_given_one(read):
    track = read(nmea("GGA"))
    assert not track.dated
    assert_whole(track, MIDNIGHT - 86_400 * SECOND)
    assert_whole(read(nmea("GGA"), first_day=date(2023, 12, 31)))


def test_a_cold_receivers_made_up_date_is_not_believed(read):
    cold = sentence("GPRMC,235957.00,V,,,,,,,060180,,,N")
    assert_whole(read([cold, *nmea("GGA")[:7], nmea("RMC")[7]]))
    assert not read([cold, *nmea("GGA")]).dated


def test_mixed_protocols_amid_garbage_give_each_fix_once(read):
    generator = random.Random(1)
    traps = [b"$GPRMC,1", b"\xb5\x62\x01\x07\x5c\0", b"\xd3\x03\xff", b"$G", b"12:00:01 > ", b"\n#"]
    parts = [part for pair in zip(binary("PVT"), nmea("GGA RMC"), strict=True) for part in pair]
    noisy = [generator.randbytes(30) + traps[n % 6] + part for n, part in enumerate(parts)]
    assert_whole(read(noisy))
    assert_whole(read(noisy[::2]))
    assert_whole(read([gzip.compress(b"".join(noisy[1::2]))]))
    assert read(noisy).fixes[0].speed_mps in (0, 2)


@pytest.mark.parametrize("talker", ["GN", "GL", "GA", "GB", "BD", "QZ", "II"])
def test_any_talker_is_read_with_or_without_a_checksum(read, talker):
    bodies = [talker + epoch[3:-5].decode() for epoch in nmea("RMC")]
    assert_whole(read(map(sentence, bodies)))
    assert_whole(read(f"${body}\n".encode() for body in bodies))


def test_flagged_fixes_are_left_out_although_they_have_coordinates(read):
    place = "4807.038,N,01131.000,E"
    flagged = [
        f"GPRMC,120001,V,{place},0,0,010124,,",
        f"GPRMC,120002,A,{place},0,0,010124,,,N",
        f"GPGGA,120003,{place},0,00,,,M,,M,,",
        f"GPGLL,{place},120004,V",
        f"GNGNS,120005,{place},NNN,00,,,,,",
        "GPGGA,120006,0000.000,N,00000.000,E,1,04,1.0,,M,,M,,",
        f"PUBX,00,120007,{place},0,NF,5,5,0,0,0,,1,1,1,0,0,0",
    ]
    track = read([*map(sentence, flagged), *binary("PVT POSLLH", valid=False)])
    assert (track.fixes, track.drops) == ([], {"no_fix": 15})
    assert read(binary("SOL", valid=False) + binary("STATUS POSLLH", valid=False)).fixes == []


def test_damaged_and_commented_sentences_are_left_out(read):
    epochs = nmea("RMC")
    track = read(
        [b"# such as " + epochs[0], epochs[1].replace(b"33", b"34"), epochs[2], epochs[3][:30]]
    )
    assert [fix.time_ns for fix in track.fixes] == TIMES[2:3]


def test_odd_trailing_fields_do_not_lose_a_fix(read):
    (fix,) = read([sentence("GPGGA,120000,4807.038,N,01131.000,E,4,12,0.5,1,M,1,M,1.0,BASE")]).fixes
    assert (fix.latitude, fix.accuracy_m) == (pytest.approx(48.1173), 1.5)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"time,latitude\n1,2\n", "no NMEA or UBX"),
        (b"", "is empty"),
        (lzma.compress(b"".join(nmea("RMC"))), "Unpack it"),
        (b'{"class":"TPV","mode":3}\n', "gpspipe -R"),
        (sentence("GPRMC,,V,,,,,,,,,,N"), "never had a fix"),
        (b"#ROSBAG V2.0\n", "ROS 1"),
    ],
    ids=["table", "empty", "xz", "json", "cold", "ros 1"],
)
def test_another_kind_of_file_is_refused_for_what_it_is(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read([data])


def test_any_fields_under_a_good_checksum_never_crash(read):
    cells = ["", "nan", "inf", "-1", "1e999", "A", "N", "S", "9" * 30, "0.0", "235960", "99999.9"]
    generator = random.Random(2)
    bodies = [line[1:-3] for line in nmea("GGA RMC GLL GNS ZDA")[0].decode().split()]
    bodies.append("PUBX,00,120007,4807.038,N,01131.000,E,0,G3,5,5,0,0,0,,1,1,1,0,0,0")
    parts = []
    for _ in range(3000):
        fields = generator.choice(bodies).split(",")[: generator.randrange(3, 30)]
        fields[generator.randrange(1, len(fields))] = generator.choice(cells)
        parts.append(sentence(",".join(fields)))
        number, size = generator.choice(
            [(1, 20), (2, 28), (6, 52), (7, 92), (20, 36), (19, 28), (32, 16), (33, 20)]
        )
        week_ms = generator.randrange(3) * 2_000_000_000
        parts.append(ubx(number, f"I{size - 4}s", week_ms, generator.randbytes(size - 4)))
    fixes = read(parts).fixes
    assert fixes
    assert all(fix.has_position and 0 <= fix.time_ns < 2**63 for fix in fixes)


@given(st.floats(-89, 89), st.floats(1e-3, 179.9), st.sampled_from([-1, 1]))
def test_any_place_survives_the_round_trip(tmp_path_factory, latitude, longitude, sign):
    path = tmp_path_factory.getbasetemp() / "round_trip.nmea"
    path.write_bytes(nmea_epoch(MIDNIGHT, latitude, sign * longitude))
    (fix,) = read_track(path).fixes
    assert (fix.latitude, fix.longitude) == pytest.approx((latitude, sign * longitude), abs=2e-8)


def test_real_logs_agree_with_gpsd(real_data):
    """gpsd moves old dates by 1,024 weeks, and cannot date or finish the outermost epochs."""

    def key(seconds):
        return round(seconds % (1024 * 604_800), 2)

    logs = sorted(real_data.glob("gnss_logs/*.log"))
    assert logs
    for log in logs:
        theirs = defaultdict(list)
        for line in log.with_suffix(".log.chk").read_bytes().splitlines():
            if (
                line.startswith(b'{"class":"TPV"')
                and {"time", "lat"} <= (tpv := json.loads(line)).keys()
            ):
                moment = datetime.fromisoformat(tpv["time"].replace("Z", "+00:00"))
                theirs[key(moment.timestamp())].append((tpv["lat"], tpv["lon"]))
        ours = {key(f.time_ns / 1e9): (f.latitude, f.longitude) for f in read_track(log).fixes}
        assert len(ours.keys() - theirs.keys()) <= 3, log.name
        for moment, places in theirs.items():
            assert np.abs(np.subtract(places, ours[moment])).max(axis=1).min() < 2e-7, (log, moment)


def test_a_real_bag_gives_its_expected_fixes(real_data):
    with (real_data / "bags/mandol_ublox.expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    bag = real_data / "bags/mandol_ublox"
    for topic in ("/f9p/fix", "/f9r/fix"):
        expected = [
            (int(r["stamp_ns"]), float(r["lat"]), float(r["lon"]))
            for r in rows
            if r["topic"] == topic
        ]
        track = read_track(bag, topic)
        assert [(fix.time_ns, fix.latitude, fix.longitude) for fix in track.fixes] == expected
        assert "+1.5" in track.notes[0]
    with pytest.raises(InputError, match="Choose one with --topic"):
        read_track(bag)
