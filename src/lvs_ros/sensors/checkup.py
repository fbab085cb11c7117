"""The checks of `lvs doctor` that need no ROS. Each says what is so, and how to mend it."""

import ctypes
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

from lvs_ros.errors import InputError
from lvs_ros.security import load_keys
from lvs_ros.sensors.gnss.claims import clock_health
from lvs_ros.sensors.gnss.fix import Fix
from lvs_ros.sensors.health import ERROR, OK, WARN, SourceDown, Status
from lvs_ros.sensors.wifi.frames import Frame
from lvs_ros.sensors.wifi.interfaces import packet_socket, require_sending, require_up
from lvs_ros.sensors.wifi.iw import AccessPointCard, parse_info, require_stations, run_iw
from lvs_ros.sensors.wifi.monitor import MonitorCard
from lvs_ros.sensors.wifi.receiver import INVALID_READINGS, Card
from lvs_ros.sensors.wifi.tally import vehicle_addresses
from lvs_ros.site import Site

_TIME_ERROR = 5
"""What adjtimex(2) returns while no daemon keeps the clock."""


def check_site(site: Site) -> Status:
    if not vehicle_addresses(site):
        fix = 'Add vehicles: [{id: car1, macs: ["02:00:00:00:00:01"]}]'
        return Status("site", WARN, f"No vehicle has a MAC address, so RSUs report nobody. {fix}")
    return Status("site", OK, f"RSUs: {len(site.rsus)}. Vehicles: {len(site.vehicles)}.")


def check_keys(path: Path) -> Status:
    try:
        keys = load_keys(path)
    except (InputError, OSError) as error:
        return Status("keys", ERROR, str(error))
    return Status("keys", OK, f"{keys.path} is the key of {keys.role} {keys.id}".strip() + ".")


def check_time_service() -> Status:
    if ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) != _TIME_ERROR:
        return Status("time service", OK, "A time daemon keeps this host's clock.")
    fix = "Run: sudo apt install chrony, and point every host at the same server."
    return Status("time service", WARN, f"Nothing keeps this host's clock in step. {fix}")


def check_fixes(fixes: Sequence[tuple[Fix, int]]) -> Iterator[Status]:
    """`fixes` are those of a few seconds, each with its arrival time."""
    valid = [(fix, at_ns) for fix, at_ns in fixes if fix.has_position]
    if not valid:
        fix = "Give it a view of the sky; a cold start takes up to 15 minutes."
        yield Status("fix", ERROR, f"The receiver answers, but has no fix. {fix}")
        return
    last = valid[-1][0]
    accuracy = f", to {last.accuracy_m:.1f} m" if last.accuracy_m > 0 else ""
    place = f"{last.latitude:.6f}, {last.longitude:.6f}{accuracy}"
    yield Status(
        "fix", OK, f"{len(valid)} of {len(fixes)} fixes are valid; the last is at {place}."
    )
    yield clock_health([(fix.time_ns - at_ns) / 1e9 for fix, at_ns in valid if fix.time_ns])


def check_card(
    name: str,
    monitor: bool,
    channel: int | None,
    site: Site | None,
    duration_s: float,
    list_transmitters: bool = False,
) -> Iterator[Status]:
    """An RSU's card, in monitor or access-point mode. It only listens."""
    faults = list(_check_setup(name, monitor))
    yield from faults
    if any(health.level == ERROR for health in faults):
        return
    card: Card = MonitorCard(name, None) if monitor else AccessPointCard(name)
    frames: list[Frame] = []
    end_s = time.monotonic() + duration_s
    try:
        with closing(card):
            while time.monotonic() < end_s:
                frames += [frame._replace(content=b"") for frame in card.read(time.time_ns())]
                time.sleep(0.02)
    except SourceDown as down:
        yield Status("signal", ERROR, str(down))
        return
    yield _check_channel(name, channel, frames)
    yield from _check_signal(frames, site, list_transmitters)


def check_beacon(name: str, channel: int | None) -> Iterator[Status]:
    """A vehicle's card. It sends nothing."""
    try:
        monitor = require_sending(name).monitor
    except SourceDown as down:
        yield Status("interface", ERROR, str(down))
        return
    yield from _check_setup(name, True) if monitor else [Status("interface", OK, f"{name} is up.")]
    yield _check_channel(name, channel, [])


def _check_setup(name: str, monitor: bool) -> Iterator[Status]:
    part = "interface"
    try:
        require_up(name)
        yield Status(part, OK, f"{name} is up.")
        part = "mode"
        if monitor:
            require_up(name, monitor=True)
        else:
            require_stations(name)
        yield Status(part, OK, f"{name} {'is in monitor mode' if monitor else 'lists stations'}.")
    except SourceDown as down:
        yield Status(part, ERROR, str(down))
    if monitor:
        try:
            packet_socket().close()
            yield Status("permissions", OK, "This process may open a raw socket.")
        except SourceDown as down:
            yield Status("permissions", ERROR, str(down))


def channel_of(frequency_mhz: int) -> int:
    base_mhz = 5950 if frequency_mhz > 5950 else 5000 if frequency_mhz > 5000 else 2407
    return 14 if frequency_mhz == 2484 else (frequency_mhz - base_mhz) // 5


def _check_channel(name: str, wanted: int | None, frames: list[Frame]) -> Status:
    heard = {frame.frequency_mhz for frame in frames if frame.frequency_mhz}
    fix = f"sudo iw dev {name} set channel {wanted or 'N'}"
    if len(heard) > 1:
        unmanage = f"sudo nmcli device set {name} managed no"
        return Status("channel", ERROR, f"{name} hops between channels. Run: {unmanage} && {fix}")
    try:
        frequency_mhz = heard.pop() if heard else parse_info(run_iw(name, "info"))[1]
    except SourceDown:
        frequency_mhz = None
    if not frequency_mhz:
        return Status("channel", WARN, f"Cannot tell the channel. Set it with: {fix}")
    found = f"{name} is on channel {channel_of(frequency_mhz)} ({frequency_mhz} MHz)"
    if wanted and wanted != channel_of(frequency_mhz):
        return Status("channel", ERROR, f"{found}, not {wanted}. Run: {fix}")
    return Status("channel", OK, f"{found}.")


def _check_signal(frames: list[Frame], site: Site | None, listed: bool) -> Iterator[Status]:
    signals: dict[bytes, list[int]] = defaultdict(list)
    for frame in frames:
        if frame.rss_dbm is not None:
            signals[frame.transmitter].append(frame.rss_dbm)
    if not frames:
        fix = "Check the antenna and the channel, and start a vehicle's beacon."
        yield Status("signal", WARN, f"No frames arrived. {fix}")
    elif not signals:
        yield Status("signal", ERROR, INVALID_READINGS)
    else:
        valid = sum(map(len, signals.values()))
        yield Status("signal", OK, f"{valid:,} of {len(frames):,} frames have a reading in dBm.")

    def heard(readings: list[int]) -> str:
        return f"{len(readings):,} frames at {median(readings):.0f} dBm."

    owners = vehicle_addresses(site) if site else {}
    for vehicle in dict.fromkeys(owners.values()):
        own = [dbm for mac in signals if owners.get(mac) == vehicle for dbm in signals[mac]]
        fix = (
            "Start its beacon on this channel, or look for a new address with --list-transmitters."
        )
        yield Status(
            f"hears {vehicle}", *((OK, heard(own)) if own else (WARN, f"No frames. {fix}"))
        )
    others = sorted(signals.keys() - owners, key=lambda mac: -median(signals[mac]))
    for mac in others[:100] if listed else []:
        yield Status(f"hears {mac.hex(':')}", OK, heard(signals[mac]))
