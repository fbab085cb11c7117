"""Capture decoding beside `tshark -T fields`, both from a file to the same five columns."""

import random
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from results import Result

TSHARK_FIELDS = (
    "frame.time_epoch",
    "wlan.ta",
    "radiotap.dbm_antsignal",
    "radiotap.dbm_antnoise",
    "radiotap.channel.freq",
)
TSHARK_OPTIONS = ("-n", "-o", "wlan.check_checksum:TRUE", "-Y", "wlan.fcs.status == 1")


def write_capture(path: Path, frames: int) -> None:
    """Encrypted QoS data from 50 senders, as a two-antenna card gives it. 1% is damaged.

    Encryption spares tshark any work on the layers above 802.11.
    """
    generator = random.Random(0)
    senders = [b"\x02" + generator.randbytes(5) for _ in range(50)]
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 127))
        for number in range(frames):
            signal = generator.randrange(-90, -30)
            packet = struct.pack("<BBH3I", 0, 0, 38, 0xA000406F, 0xA0000820, 0x00000820)
            packet += struct.pack("<QBBHHbbH", number, 0x10, 12, 2437, 0xC0, signal, -95, 0)
            packet += struct.pack("bBbB", signal - 2, 0, signal - 4, 1)
            frame = b"\x88\x41\0\0" + senders[0] + generator.choice(senders) + senders[0]
            frame += struct.pack("<HH", number % 4096 << 4, 0) + b"\1\0\0\x20\0\0\0\0"
            frame += generator.randbytes(generator.randrange(40, 400))
            packet += frame + struct.pack("<I", zlib.crc32(frame) ^ (number % 100 == 99))
            seconds, microseconds = divmod(number * 500, 10**6)
            head = (1_700_000_000 + seconds, microseconds, len(packet), len(packet))
            file.write(struct.pack("<4I", *head) + packet)


def cpu_s(command: list[str], out: Path) -> float:
    """The least of three runs."""

    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with out.open("wb") as file:
            subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(3))


def measure(quick: bool) -> list[Result]:
    from lvs_ros.sensors.inspection import inspect_file

    if not shutil.which("tshark"):
        print("Skipping captures: tshark is not installed.", file=sys.stderr)
        return []
    results = []
    for frames in (2000,) if quick else (2000, 200_000):
        with tempfile.TemporaryDirectory() as name:
            capture, ours, theirs, log = (
                Path(name, n) for n in ("a.pcap", "a.csv", "b.txt", "log")
            )
            write_capture(capture, frames)
            fields = [word for field in TSHARK_FIELDS for word in ("-e", field)]
            tshark = ["tshark", "-r", str(capture), *TSHARK_OPTIONS, "-T", "fields", *fields]
            tshark += ["-E", "occurrence=f"]  # the combined signal, and not each antenna
            tshark_s = cpu_s(tshark, theirs)
            lvs = [sys.executable, "-m", "lvs_ros.cli", "inspect", str(capture), "--out", str(ours)]
            command_s = cpu_s(lvs, log)
            start_s = time.process_time()
            inspect_file(capture, ours)
            function_s = time.process_time() - start_s
            our_rows = [line.split(",")[1:] for line in ours.read_text().splitlines()[1:]]
            assert our_rows == [line.split()[1:] for line in theirs.read_text().splitlines()]
        for how, seconds in (
            ("`lvs inspect`", command_s),
            ("in Python, without start-up", function_s),
        ):
            results.append(
                Result(
                    f"Capture decoding, {frames:,} frames, {how}",
                    tshark_s / seconds,
                    "x tshark",
                    at_least=4 if frames == 200_000 else None,
                    detail=f"{seconds:.3f} s against {tshark_s:.2f} s of CPU",
                )
            )
    return results
