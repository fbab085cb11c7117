"""What nl80211 knows of a card, through `iw`: its stations, its channel and that channel's load."""

import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from lvs_ros.sensors.health import SourceDown
from lvs_ros.sensors.wifi.frames import Frame, mac_bytes, plausible_dbm
from lvs_ros.sensors.wifi.interfaces import require_up

_TIMEOUT_S = 1.0
_STATION_PERIOD_NS = 100_000_000
_STATION_MAX_GAP_NS = 1_000_000_000
_TUNING_PERIOD_NS, _SETTLED_PERIOD_NS = 1_000_000_000, 10_000_000_000
_SURVEY_PERIOD_NS = 500_000_000
_SURVEY_RETRY_NS = 30_000_000_000


def run_iw(interface: str, *words: str) -> str:
    # Debian leaves /usr/sbin off an ordinary user's path.
    program = shutil.which("iw", path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")
    if program is None:
        raise SourceDown("iw is not installed. Run: sudo apt install iw")
    command = f"iw dev {interface} {' '.join(words)}"
    try:
        done = subprocess.run(
            [program, "dev", interface, *words],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SourceDown(f"`{command}` failed: {error}") from error
    if done.returncode:
        raise SourceDown(f"`{command}` failed: {done.stderr.strip()[:200]}")
    return done.stdout


def _number(block: str, label: str) -> int | None:
    found = re.search(rf"^[ \t]*{label}:[ \t]*(-?[0-9]{{1,20}})", block, re.MULTILINE)
    return int(found[1]) if found else None


def parse_info(text: str) -> tuple[str, int | None]:
    """The mode, such as "AP", and the frequency in MHz, from `iw dev NAME info`."""
    mode = re.search(r"^[ \t]*type (.+)$", text, re.MULTILINE)
    channel = re.search(r"^[ \t]*channel [0-9]+ \(([0-9]{1,6})", text, re.MULTILINE)
    return mode[1] if mode else "unknown", int(channel[1]) if channel else None


def require_stations(interface: str) -> None:
    """Raises `SourceDown` unless the interface keeps a list of the stations around it."""
    mode, frequency_mhz = parse_info(run_iw(interface, "info"))
    if mode in ("managed", "monitor") or frequency_mhz is None:
        state = f"in {mode} mode" if frequency_mhz else "on no channel"
        raise SourceDown(
            f"{interface} is {state}. Start its access point (hostapd), or join the site's "
            "ad-hoc network."
        )


class Tuning:
    """Notices a card that has left the vehicles' channel, as one does that is plugged in again.

    Such a card is up and hears nothing, which is how jamming looks.
    """

    def __init__(self, interface: str) -> None:
        self._interface = interface
        self._now_mhz: int | None = None
        self._vehicles_mhz: int | None = None
        self._heard, self._looked_ns = False, 0

    def fault(self, heard: bool, now_ns: int) -> SourceDown | None:
        """`heard` says whether the windows that have just ended held a vehicle."""
        fell_silent, self._heard = self._heard and not heard, heard
        settled = heard and self._now_mhz == self._vehicles_mhz
        period_ns = _SETTLED_PERIOD_NS if settled else _TUNING_PERIOD_NS
        if fell_silent or abs(now_ns - self._looked_ns) >= period_ns:
            before_mhz, self._now_mhz, self._looked_ns = self._now_mhz, None, now_ns
            with suppress(SourceDown):
                self._now_mhz = parse_info(run_iw(self._interface, "info"))[1]
            if heard and self._now_mhz and self._now_mhz == before_mhz:
                self._vehicles_mhz = self._now_mhz
        if heard or not self._vehicles_mhz or self._now_mhz in (None, self._vehicles_mhz):
            return None
        return SourceDown(
            f"{self._interface} is at {self._now_mhz} MHz, but heard the vehicles at "
            f"{self._vehicles_mhz} MHz. Run: sudo iw dev {self._interface} set freq "
            f"{self._vehicles_mhz}"
        )


class Station(NamedTuple):
    signal_dbm: int | None
    """Of the last frame, however old that is; all chains combined."""
    packets: int | None
    inactive_ms: int | None


def parse_stations(text: str) -> dict[bytes, Station]:
    """From `iw dev NAME station dump`."""
    parts = re.split(r"^Station ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", text, flags=re.MULTILINE)
    return {
        mac_bytes(address): Station(
            *(_number(block, label) for label in ("signal", "rx packets", "inactive time"))
        )
        for address, block in zip(parts[1::2], parts[2::2], strict=True)
    }


class AccessPointCard:
    """Samples the signal of associated stations, for cards without monitor mode.

    The kernel keeps a station's last signal for as long as it is associated. So a value counts
    only when the station's packet counter has moved since the look before.
    """

    def __init__(self, interface: str) -> None:
        self.name = interface
        self.drops: Counter[str] = Counter()
        self._stations: dict[bytes, Station] = {}
        self._looked_ns = 0
        self._failure: SourceDown | None = None

    def read(self, now_ns: int) -> list[Frame]:
        gap_ns = abs(now_ns - self._looked_ns)
        if gap_ns < (_STATION_MAX_GAP_NS if self._failure else _STATION_PERIOD_NS):
            if self._failure:
                raise SourceDown(str(self._failure))
            return []
        before = self._stations if gap_ns < _STATION_MAX_GAP_NS else {}
        self._looked_ns, self._stations, self._failure = now_ns, {}, None
        try:
            require_up(self.name)
            stations = parse_stations(run_iw(self.name, "station", "dump"))
            if not (stations and before):
                require_stations(self.name)
            self._stations = stations
        except SourceDown as failure:
            self._failure = failure
            raise
        frames = []
        for address, station in self._stations.items():
            if address in before and _is_new(station, before[address], gap_ns):
                signal = plausible_dbm(station.signal_dbm)
                frames.append(Frame(now_ns, address, signal, None, None, b""))
            else:
                self.drops["stale"] += 1
        return frames

    def close(self) -> None:
        """There is nothing to release."""


def _is_new(station: Station, before: Station, gap_ns: int) -> bool:
    if station.packets is not None:
        return station.packets != before.packets
    return station.inactive_ms is not None and station.inactive_ms * 10**6 < gap_ns


class Survey(NamedTuple):
    """The counters of the channel in use. Times are totals, in milliseconds."""

    frequency_mhz: int | None = None
    noise_dbm: int | None = None
    active: int | None = None
    busy: int | None = None
    sending: int | None = None


def parse_survey(text: str) -> Survey:
    """From `iw dev NAME survey dump`."""
    block = next((part for part in text.split("Survey data from") if "[in use]" in part), "")
    times = (f"channel {kind} time" for kind in ("active", "busy", "transmit"))
    return Survey(*(_number(block, label) for label in ("frequency", "noise", *times)))


class ChannelSurvey:
    """Noise floor and busy share of the channel, where the driver keeps them."""

    def __init__(self, interface: str) -> None:
        self._interface = interface
        self._last = Survey()
        self._values: tuple[float | None, float | None] = (None, None)
        self._looked_ns, self._wait_ns = 0, 0

    def read(self, now_ns: int) -> tuple[float | None, float | None]:
        """Noise in dBm, and the share of time that others kept the channel busy."""
        if abs(now_ns - self._looked_ns) < self._wait_ns:
            return self._values
        try:
            survey = parse_survey(run_iw(self._interface, "survey", "dump"))
        except SourceDown:
            survey = Survey()
        self._looked_ns = now_ns
        self._wait_ns = _SURVEY_PERIOD_NS if survey.frequency_mhz else _SURVEY_RETRY_NS
        last, self._last = self._last, survey
        frozen = survey.active is not None and survey.active == last.active
        self._values = (None if frozen else plausible_dbm(survey.noise_dbm), _busy(last, survey))
        return self._values


def _busy(last: Survey, now: Survey) -> float | None:
    if last.active is None or last.busy is None or now.active is None or now.busy is None:
        return None
    if now.frequency_mhz != last.frequency_mhz or now.active <= last.active or now.busy < last.busy:
        return None
    sending = (now.sending or 0) - (last.sending or 0)
    listening = now.active - last.active - sending
    return min(max((now.busy - last.busy - sending) / listening, 0), 1) if listening > 0 else None
