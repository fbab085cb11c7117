"""Stand-ins for lab hardware: packets, capture files, a monitor-mode card and a GNSS receiver."""

import ctypes
import fcntl
import operator
import os
import shutil
import socket
import struct
import subprocess
import time
import tty
import zlib
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import reduce

import pytest

from lvs_ros.sensors.wifi.frames import Frame
from lvs_ros.site import Site

CAR1, CAR2 = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
STRANGER = bytes.fromhex("06aabbccddee")
EVERYONE = b"\xff" * 6
SECOND = 10**9
TICK = SECOND // 10
START = 1_700_000_000 * SECOND
ORIGIN = (40.0, -84.0)


def lab_site(**changes):
    """Three RSUs on a triangle with sides of about 170 m, and two vehicles."""
    places = {"north": (40.0009, -84.0), "east": (39.9996, -83.999), "west": (39.9996, -84.001)}
    fields = {
        "origin": dict(zip(("latitude", "longitude"), ORIGIN, strict=True)),
        "rsus": [{"id": k, "latitude": a, "longitude": b} for k, (a, b) in places.items()],
        "vehicles": [
            {"id": "car1", "macs": [CAR1.hex(":")]},
            {"id": "car2", "macs": [CAR2.hex(":")]},
        ],
    }
    return Site.model_validate(fields | changes)


def site_file(folder, **changes):
    path = folder / "site.yaml"
    path.write_text(lab_site(**changes).to_yaml())
    return path


def dot11(sender=CAR1, number=0, retry=False, receiver=EVERYONE, priority=None, body=b"payload"):
    """A data frame without its checksum; a QoS one if it has a priority."""
    control = bytes([0x08 if priority is None else 0x88, 0x08 * retry, 0, 0])
    qos = b"" if priority is None else bytes([priority, 0])
    return (
        control + receiver + sender + EVERYONE + struct.pack("<H", number % 4096 << 4) + qos + body
    )


def with_fcs(frame):
    return frame + struct.pack("<I", zlib.crc32(frame))


def radiotap(frame, signal=-60, noise=-95, flags=0x10):
    """A received packet with flags, rate, channel 6, and the readings that are not None."""
    present = 0b1110 | (signal is not None) << 5 | (noise is not None) << 6
    fields = struct.pack("<BBHH", flags, 12, 2437, 0xC0)
    fields += b"".join(struct.pack("b", value) for value in (signal, noise) if value is not None)
    header = struct.pack("<BBHI", 0, 0, 8 + len(fields), present) + fields
    return header + (with_fcs(frame) if flags & 0x10 else frame)


def pcap(packets, link_type=127, order="<", nanoseconds=False):
    """The bytes of a pcap file of (time_ns, packet) pairs."""
    magic, tick = (0xA1B23C4D, 1) if nanoseconds else (0xA1B2C3D4, 1000)
    records = (
        struct.pack(order + "IIII", at // SECOND, at % SECOND // tick, len(p), len(p)) + p
        for at, p in packets
    )
    return struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link_type) + b"".join(records)


def sentence(body):
    return f"${body}*{reduce(operator.xor, body.encode()):02X}\r\n".encode()


def nmea_epoch(time_ns, latitude, longitude, speed_mps=0.0, heading_deg=0.0, kinds="GGA RMC"):
    moment = datetime.fromtimestamp(time_ns / 1e9, timezone.utc)
    clock = f"{moment:%H%M%S}.{moment.microsecond // 10_000:02d}"
    (north, north_min), (east, east_min) = (divmod(abs(a) * 60, 60) for a in (latitude, longitude))
    place = f"{north:02.0f}{north_min:09.6f},{'NS'[int(latitude < 0)]},"
    place += f"{east:03.0f}{east_min:09.6f},{'EW'[int(longitude < 0)]}"
    motion = f"{speed_mps * 3600 / 1852:.3f},{heading_deg % 360:.2f}"
    bodies = {
        "GGA": f"GPGGA,{clock},{place},1,10,0.4,200.0,M,-33.0,M,,",
        "RMC": f"GPRMC,{clock},A,{place},{motion},{moment:%d%m%y},,,A",
        "GLL": f"GPGLL,{place},{clock},A,A",
        "GNS": f"GNGNS,{clock},{place},NA,10,0.4,200.0,-33.0,,",
        "ZDA": f"GPZDA,{clock},{moment:%d,%m,%Y},00,00",
    }
    return b"".join(sentence(bodies[kind]) for kind in kinds.split())


def ip(*words):
    subprocess.run(["ip", *map(str, words)], check=True)


class Network:
    """A network namespace without a name, which vanishes with its last user."""

    _NEW_NET = 0x40000000

    def __init__(self):
        self._libc = ctypes.CDLL(None)
        if not shutil.which("ip") or not os.access("/dev/net/tun", os.R_OK | os.W_OK):
            pytest.skip("needs iproute2 and /dev/net/tun")
        with self._returning():
            if self._libc.unshare(self._NEW_NET):
                pytest.skip("making network namespaces needs root (CAP_SYS_ADMIN)")
            self._descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            ip("link", "set", "lo", "up")
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"

    @contextmanager
    def entered(self):
        """Sockets, devices and processes made in the block belong to this network."""
        with self._returning():
            assert self._libc.setns(self._descriptor, self._NEW_NET) == 0
            yield self

    def close(self):
        os.close(self._descriptor)

    @contextmanager
    def _returning(self):
        with open("/proc/thread-self/ns/net") as before:
            try:
                yield
            finally:
                self._libc.setns(before.fileno(), self._NEW_NET)


@pytest.fixture
def own_network():
    """Runs the test in a namespace of its own. Ask for it before `ros`."""
    network = Network()
    with network.entered():
        yield network
    network.close()


class Card:
    """A tap device that the kernel takes for a Wi-Fi card in monitor mode."""

    def __init__(self, name="mon0", mac=None, monitor=True):
        self._tap = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(self._tap, 0x400454CA, struct.pack("16sH22x", name.encode(), 0x1002))
        if mac:
            ip("link", "set", name, "address", mac.hex(":"))
        self._name = name
        self.set_mode(monitor)

    def set_mode(self, monitor):
        ip("link", "set", self._name, "down")
        fcntl.ioctl(self._tap, 0x400454CD, 803 if monitor else 1)
        ip("link", "set", self._name, "up")

    def hear(self, packet):
        os.write(self._tap, packet)

    def sent(self):
        """What programs have transmitted since the last call."""
        packets = []
        try:
            while True:
                packets.append(os.read(self._tap, 4096))
        except BlockingIOError:
            return packets

    def unplug(self):
        os.close(self._tap)


class ScriptedCard:
    """`script` gives the (sender, signal) pairs that are heard at each tick since START."""

    name = "mon0"

    def __init__(self, script):
        self.drops, self._script = Counter(), script

    def read(self, now_ns):
        tick = (now_ns - START) // TICK
        return [Frame(now_ns, a, dbm, None, 2437, dot11(a, tick)) for a, dbm in self._script(tick)]


class GnssMouse:
    """A serial receiver on a pseudo-terminal, served by a real gpsd on loopback."""

    def __init__(self, port=0):
        self._program = shutil.which("gpsd", path=os.environ["PATH"] + ":/usr/sbin")
        if not self._program:
            pytest.skip("gpsd is not installed")
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        os.fchmod(self._slave, 0o666)  # gpsd drops its privileges
        # Bound but not listening: gpsd may share the port, and the kernel gives it to nobody else.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", port))
        self._port = self._reserved.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self.start()

    def start(self):
        options = ["-N", "-n", "-b", "-S", str(self._port), os.ttyname(self._slave)]
        environment = os.environ | {"GPSD_SHM_KEY": "0"}
        self._gpsd = subprocess.Popen(
            [self._program, *options], stderr=subprocess.DEVNULL, env=environment
        )

    def fix(self, *place_and_motion, time_ns=None):
        self.write(nmea_epoch(time_ns or time.time_ns(), *place_and_motion))

    def write(self, data):
        with suppress(BlockingIOError):  # as on a serial line that nobody reads
            os.write(self._master, data)

    def stop(self):
        self._gpsd.kill()
        self._gpsd.wait()

    def close(self):
        self.stop()
        self._reserved.close()
        os.close(self._master)
        os.close(self._slave)


@pytest.fixture
def mouse():
    receiver = GnssMouse()
    yield receiver
    receiver.close()


def eventually(condition, timeout_s=240):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result
