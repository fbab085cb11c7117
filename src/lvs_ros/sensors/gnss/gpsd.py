"""Fixes from gpsd, which speaks to serial and USB receivers. See gpsd_json(5)."""

import json
import math
import re
import socket
import time
from collections import Counter
from contextlib import closing
from datetime import datetime
from typing import Any

from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.sensors.gnss.fix import Fix, is_position
from lvs_ros.sensors.health import SourceDown

DEFAULT_ADDRESS = "127.0.0.1:2947"
ADDRESS_PATTERN = r"^[A-Za-z0-9_.:-]+:[0-9]{1,5}$"
_MAX_LINE_BYTES = 1 << 16
_CONNECT_TIMEOUT_S, _RETRY_S = 0.2, 1.0
_SILENT_S = 30.0
"""A connection that carries nothing for this long is made anew; its host may have restarted."""
_RADIUS_95_IN_SIGMAS = 2.45
"""gpsd calls the certainty of `eph` unknown. From NMEA it is a 95% radius, so we take it as one."""


def fix_from_tpv(report: dict[str, Any]) -> Fix:
    """A TPV report's fix. Modes 0 and 1 mean no fix, whatever coordinates come with them."""

    def number(key: str) -> float:
        value = report.get(key)
        return float(value) if isinstance(value, int | float) and abs(value) < 1e12 else math.nan

    try:
        moment = datetime.fromisoformat(str(report.get("time")).replace("Z", "+00:00"))
        time_ns = round(moment.timestamp() * 1000) * 10**6 if 1970 < moment.year < 2200 else 0
    except (ValueError, OverflowError):
        time_ns = 0
    if not (number("mode") >= 2 and is_position(number("lat"), number("lon"))):
        return Fix(time_ns)
    error_m = number("eph") if number("eph") > 0 else math.hypot(number("epx"), number("epy"))
    accuracy_m = error_m / _RADIUS_95_IN_SIGMAS or math.nan
    return Fix(time_ns, number("lat"), number("lon"), number("speed"), number("track"), accuracy_m)


class Gpsd:
    """A client that connects when it can, and again after gpsd has gone away."""

    def __init__(self, address: str = DEFAULT_ADDRESS, device: str | None = None) -> None:
        """With several receivers on one gpsd, `device` picks one; else the first with a fix."""
        self.drops: Counter[str] = Counter()
        self._address, self._named_device, self._device = address, device, device
        self._socket: socket.socket | None = None
        self._buffer = b""
        self._last = Fix(0)
        self._retry_at_s = self._heard_s = self._device_heard_s = 0.0
        self._failure = ""

    def read(self) -> list[Fix]:
        """New fixes, one for each epoch of the receiver. Raises `SourceDown`."""
        if self._socket is None and time.monotonic() < self._retry_at_s:
            raise SourceDown(self._failure)
        try:
            data = self._receive(self._socket or self._connect())
        except (OSError, OverflowError, UnicodeError) as error:
            self.close()
            self._retry_at_s = time.monotonic() + _RETRY_S
            self._failure = (
                f"No connection to gpsd at {self._address}: {error}. Run: sudo systemctl start gpsd"
            )
            raise SourceDown(self._failure) from error
        return self.feed(data)

    def feed(self, data: bytes) -> list[Fix]:
        """The new fixes in the next bytes of gpsd's stream."""
        *lines, rest = (self._buffer + data).split(b"\n")
        self._buffer = rest[-_MAX_LINE_BYTES:]
        fixes = []
        for line in lines:
            try:
                report = json.loads(line)
            except (ValueError, RecursionError):
                self.drops["malformed"] += 1
                continue
            if isinstance(report, dict) and report.get("class") == "TPV":
                fix = fix_from_tpv(report)
                if self._is_ours(report.get("device"), fix) and not self._repeats(fix):
                    fixes.append(fix)
                    self._last = fix
        return fixes

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._buffer = None, b""

    def _is_ours(self, device: Any, fix: Fix) -> bool:
        now_s = time.monotonic()
        vacant = self._device is None or now_s - self._device_heard_s > 2 * _RETRY_S
        if vacant and not self._named_device:  # a receiver that is plugged in again gets a new name
            self._device = device if fix.has_position else None
        if self._device not in (None, device):
            self.drops["other_device"] += 1
            return False
        self._device_heard_s = now_s
        return True

    def _repeats(self, fix: Fix) -> bool:
        """gpsd may report an epoch once for each sentence in it, and repeat a stale one."""
        last = self._last
        if fix.time_ns:
            return fix.time_ns == last.time_ns and fix.has_position <= last.has_position
        return (fix.latitude, fix.longitude) == (last.latitude, last.longitude) and fix.has_position

    def _connect(self) -> socket.socket:
        host, _, port = self._address.rpartition(":")
        self._socket = socket.create_connection((host, int(port)), _CONNECT_TIMEOUT_S)
        self._socket.sendall(b'?WATCH={"enable":true,"json":true};\n')
        self._socket.setblocking(False)
        self._heard_s = time.monotonic()
        return self._socket

    def _receive(self, connection: socket.socket) -> bytes:
        try:
            data = connection.recv(1 << 20)
        except BlockingIOError:
            if time.monotonic() - self._heard_s > _SILENT_S:
                self.close()
            return b""
        if not data:
            raise ConnectionError("it closed the connection")
        self._heard_s = time.monotonic()
        return data


def listen(address: str, duration_s: float, progress: Progress = silent) -> list[tuple[Fix, int]]:
    """The fixes of that long, each with its arrival time. Raises `SourceDown` if none came."""
    if not re.match(ADDRESS_PATTERN, address):
        raise InputError(
            f"gpsd's address is host:port, such as {DEFAULT_ADDRESS}, not {address!r}."
        )
    gpsd, start_s = Gpsd(address), time.monotonic()
    fixes: list[tuple[Fix, int]] = []
    with closing(gpsd):
        while (elapsed_s := time.monotonic() - start_s) < duration_s:
            try:
                fixes += [(fix, time.time_ns()) for fix in gpsd.read()]
            except SourceDown:
                if not fixes:
                    raise
            progress("Listening to gpsd", elapsed_s / duration_s)
            time.sleep(0.02)
    if not fixes:
        raise SourceDown(
            f"gpsd at {address} has no receiver. Plug it in and run: sudo gpsdctl add /dev/ttyACM0"
        )
    return fixes
