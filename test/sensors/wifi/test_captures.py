import csv
import gzip
import random
import shutil
import struct
import subprocess
from decimal import Decimal

import pytest
from lab_support import CAR1, CAR2, SECOND, START, dot11, pcap, radiotap

from lvs_ros.errors import InputError
from lvs_ros.sensors.inspection import inspect_file
from lvs_ros.sensors.wifi.captures import Capture

PACKETS = [(START + n * 1_234_000, radiotap(dot11(CAR1, n), -40 - n)) for n in range(20)]
EXPECTED = [(time_ns, -40 - n) for n, (time_ns, _) in enumerate(PACKETS)]


def block(order, kind, body):
    body += b"\0" * (-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def pcapng(packets, order="<"):
    """Interface 0 is Ethernet in microseconds; 1 is radiotap in nanoseconds, 100 s behind."""
    options = struct.pack(order + "HHB3xHHq", 9, 1, 9, 14, 8, 100)
    data = block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
    data += block(order, 1, struct.pack(order + "HHI", 1, 0, 0))
    data += block(order, 1, struct.pack(order + "HHI", 127, 0, 0) + options)
    for time_ns, packet in packets:
        for interface, ticks in enumerate((time_ns // 1000, time_ns - 100 * SECOND)):
            head = (interface, *divmod(ticks, 2**32), len(packet), len(packet))
            data += block(order, 6, struct.pack(order + "5I", *head) + packet)
    return data + block(order, 5, b"statistics")


FILES = {
    "pcap": pcap(PACKETS),
    "big-endian nanosecond pcap": pcap(PACKETS, order=">", nanoseconds=True),
    "pcapng": pcapng(PACKETS),
    "pcapng sections of both byte orders": pcapng(PACKETS[:9], ">") + pcapng(PACKETS[9:]),
    "gzip": gzip.compress(pcapng(PACKETS), mtime=0),
}


def read(path, data):
    path.write_bytes(data)
    capture = Capture(path)
    return [(frame.time_ns, frame.rss_dbm) for frame in capture.frames()], capture.notes


def rows(path, out):
    inspect_file(path, out)
    with out.open() as file:
        return [(Decimal(time), *rest) for time, *rest in list(csv.reader(file))[1:]]


@pytest.mark.parametrize("kind", FILES)
def test_every_container_gives_the_same_frames(tmp_path, kind):
    assert read(tmp_path / "capture", FILES[kind]) == (EXPECTED, [])


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_gives_what_was_whole_and_says_so(tmp_path, kind):
    frames, notes = read(tmp_path / "capture", FILES[kind][: len(FILES[kind]) * 7 // 10 | 1])
    assert len(frames) > 2
    assert frames == EXPECTED[: len(frames)]
    assert "cut" in notes[0]


def test_records_may_straddle_the_pieces_that_are_read(tmp_path):
    packets = [(START + n * 1000, radiotap(dot11(body=bytes(1400 + n)))) for n in range(1000)]
    for data in (pcap(packets), pcapng(packets)):
        assert read(tmp_path / "capture", data) == ([(at, -60) for at, _ in packets], [])


@pytest.mark.parametrize("kind", FILES)
def test_damaged_files_never_crash(tmp_path, kind):
    generator = random.Random(kind)
    refused = 0
    for _ in range(150):
        data = bytearray(FILES[kind][: generator.randrange(4, 2 * len(FILES[kind]))])
        for _ in range(generator.randrange(8)):
            data[int(generator.random() ** 2 * len(data))] = generator.randrange(256)
        (tmp_path / "capture").write_bytes(data)
        try:
            inspect_file(tmp_path / "capture", None)
        except InputError:
            refused += 1
    assert refused < 150


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pcap(PACKETS, link_type=1), "Ethernet"),
        (pcap([(START, dot11())], link_type=105), "without a radio header"),
        (
            pcap([(START, radiotap(dot11(), signal)) for signal in (None, 0, -128, 16)]),
            "no packet has",
        ),
        (pcap([]), "holds no packet"),
    ],
    ids=["ethernet", "bare", "invalid", "empty"],
)
def test_a_capture_without_dbm_says_so(tmp_path, data, cause):
    (tmp_path / "capture").write_bytes(data)
    with pytest.raises(InputError, match=f"no dBm readings: .*{cause}"):
        inspect_file(tmp_path / "capture", tmp_path / "frames.csv")
    assert not (tmp_path / "frames.csv").exists()


def test_real_captures_agree_with_tshark(real_data, tmp_path):
    total = 0
    for expected in sorted(real_data.glob("wifi_captures/*/*.expected.csv")):
        with expected.open() as file:
            columns = ("transmitter", "signal_dbm", "noise_dbm", "freq_mhz")
            usable = [
                (Decimal(row["time_epoch"]), *(row[column] for column in columns))
                for row in csv.DictReader(file)
                if row["transmitter"] and row["signal_dbm"]
                if row["fcs_status"] != "bad" and row["bad_fcs_flag"] != "1"
            ]
        capture = expected.with_name(expected.name.removesuffix(".expected.csv"))
        assert rows(capture, tmp_path / "frames.csv") == usable, capture.name
        total += len(usable)
    assert total > 50


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_every_kind_of_frame_has_the_transmitter_that_tshark_finds(tmp_path):
    frames = [
        bytes([kind << 2, flags, 0, 0]) + CAR2 + CAR1 + CAR2 + bytes(20)
        for kind in range(64)
        for flags in (0, 1, 2, 3)
    ]
    # A control wrapper around an RTS.
    frames.append(b"\x74\0\0\0" + CAR2 + b"\xb4\0" + bytes(4) + CAR1)
    path = tmp_path / "kinds.pcapng"
    path.write_bytes(pcapng([(START + n, radiotap(frame)) for n, frame in enumerate(frames)]))
    fields = ["-e", "frame.time_epoch", "-e", "wlan.ta", "-Y", "wlan.ta"]
    tshark = subprocess.run(
        ["tshark", "-n", "-r", path, "-T", "fields", *fields],
        capture_output=True,
        text=True,
        check=True,
    )
    theirs = [(Decimal(a), b) for a, b in map(str.split, tshark.stdout.splitlines())]
    assert len(theirs) > 100
    assert [row[:2] for row in rows(path, tmp_path / "frames.csv")] == theirs
