"""A receiver's raw log: NMEA, UBX or both, with whatever else the serial line carried."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import pynmeagps
import pyubx2

from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.sensors.gnss.fix import Fix, Track
from lvs_ros.sensors.gnss.readings import (
    DAY_NS,
    NMEA_FIELDS,
    PARSE_ERRORS,
    UBX_SIZES,
    UNIX_EPOCH,
    Reading,
    nmea_reading,
    ubx_reading,
)
from lvs_ros.sensors.raw_files import read_chunks

MAX_LOG_BYTES = 1 << 30
_EPOCH_NS = 10_000_000
"""NMEA usually gives hundredths of a second, so times that agree to that are one fix."""
_DISORDER_NS = 3600 * 10**9
"""A time of day further back than this belongs to the next day."""

# The libraries' own stream readers trust a start marker, and so lose good messages to garbage.
_MESSAGE = re.compile(
    rb"^#[ -~\t]*\r?\n"
    rb"|\$(?P<nmea>(?:(?!P)[A-Z]{2}(?:RMC|GGA|GLL|GNS|ZDA)|PUBX,00),[ -#%-)+-~]{0,200})"
    rb"(?:\*(?P<checksum>[0-9A-Fa-f]{2})|(?=[\r\n]))"
    rb"|\xb5\x62\x01(?P<ubx>[\x01-\x21])(?P<size>[\x10-\x5c])\x00",
    re.MULTILINE,
)

_UNKNOWN_FILE = (
    "holds no NMEA or UBX message with a time of day. A GNSS log needs RMC, GGA, GLL or GNS "
    "sentences, or UBX NAV messages. A capture must be pcap or pcapng; a table is read only by "
    "`lvs import`, and must be named .csv."
)
_NO_LOG = (
    (rb"\A\Z", "is empty."),
    (
        rb"\A(PK\x03\x04|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd)",
        "is compressed, and not by gzip. Unpack it.",
    ),
    (rb'"class":"TPV"', "is gpsd's JSON. Record the receiver's own output, with `gpspipe -R`."),
    (rb"\$..(RMC|GGA),,", "has NMEA sentences without a time: the receiver never had a fix."),
)
"""Files that labs mistake for a log, each with its sign."""


def read_log(path: Path, first_day: date | None = None, progress: Progress = silent) -> Track:
    """`first_day` is the UTC date of the first fix, for a log that states none."""
    notes: list[str] = []
    drops: Counter[str] = Counter()
    data = bytearray()
    for chunk in read_chunks(path, notes):
        data += chunk
        if len(data) > MAX_LOG_BYTES:
            raise InputError(f"{path} is over {MAX_LOG_BYTES >> 30} GiB; split it.")
    found = _readings(data, drops, lambda _, done: progress(f"Reading {path.name}", done))
    readings = list(filter(None, found))
    last_kind = _last_kind(readings)
    epochs = _epochs(readings, last_kind)
    if not epochs:
        start = data[: 1 << 16]
        cause = next((text for sign, text in _NO_LOG if re.search(sign, start)), _UNKNOWN_FILE)
        raise InputError(" ".join([*notes, f"{path} {cause}"]))
    days = _days(epochs)
    dated = days is not None or first_day is not None
    if days is None:
        first = next((epoch for epoch in epochs if epoch.has_position), epochs[0])
        first.day = ((first_day or UNIX_EPOCH) - UNIX_EPOCH).days
        days = _days(epochs) or []

    merged: dict[int, Reading] = {}
    for epoch, day in zip(epochs, days, strict=True):
        time_ns = day * DAY_NS + epoch.time_of_day_ns
        # From here on a reading's time of day holds the whole time, rounded to a millisecond.
        epoch.time_of_day_ns = (time_ns + 500_000) // 10**6 * 10**6
        key = _tick(time_ns)
        merged[key] = _merge(merged[key], epoch, last_kind) if key in merged else epoch
    fixes = [
        Fix(r.time_of_day_ns, r.latitude, r.longitude, r.speed_mps, r.heading_deg, r.accuracy_m)
        for r in merged.values()
        if r.has_position and 0 <= r.time_of_day_ns < 2**63
    ]
    drops["no_fix"] = len(merged) - len(fixes)
    return Track(fixes, dated, +drops, notes)


def _readings(data: bytearray, drops: Counter[str], progress: Progress) -> Iterator[Reading | None]:
    """A UBX epoch is complete only when the next begins, so the sentences in between wait."""
    epoch: dict[str, Any] = {}
    week_ms, waiting = None, list[Reading | None]()
    for count, match in enumerate(_MESSAGE.finditer(data)):
        if count % 4096 == 0:
            progress("", match.start() / len(data))
        try:
            if match["nmea"]:
                waiting.append(_sentence(bytes(match["nmea"]), match["checksum"], drops))
            elif match["ubx"] and match["size"][0] in UBX_SIZES.get(match["ubx"][0], ()):
                frame = bytes(data[match.start() : match.end() + match["size"][0] + 2])
                message = pyubx2.UBXReader.parse(frame)
                if message.iTOW != week_ms:
                    yield from ([ubx_reading(epoch)] if epoch else []) + waiting
                    epoch, week_ms, waiting = {}, message.iTOW, []
                epoch[message.identity.removeprefix("NAV-")] = message
        except PARSE_ERRORS:
            drops["damaged"] += 1
    yield from ([ubx_reading(epoch)] if epoch else []) + waiting


def _sentence(body: bytes, checksum: bytes | None, drops: Counter[str]) -> Reading | None:
    fields = body.split(b",")
    if checksum:
        intact = checksum.decode().upper() == pynmeagps.calc_checksum(body.decode())
    else:  # optional in old receivers; the fields that we need must at least be whole
        intact = len(fields) > NMEA_FIELDS[fields[0][-3:]]
    if not intact:
        drops["damaged"] += 1
    return nmea_reading(fields) if intact else None


def _tick(time_ns: int) -> int:
    return (time_ns + _EPOCH_NS // 2) // _EPOCH_NS


def _last_kind(readings: list[Reading]) -> bytes:
    """The sentence that ends the receiver's cycle, as its first epochs show."""
    fixes = islice((reading for reading in readings if reading.has_position), 30)
    ends = Counter(a.kind for a, b in pairwise(fixes) if a.time_of_day_ns != b.time_of_day_ns)
    return max(ends, key=ends.__getitem__, default=b"")


def _epochs(readings: list[Reading], last_kind: bytes) -> list[Reading]:
    """Neighbours with the same time of day, joined."""
    epochs: list[Reading] = []
    for reading in readings:
        if epochs and _tick(epochs[-1].time_of_day_ns) == _tick(reading.time_of_day_ns):
            epochs[-1] = _merge(epochs[-1], reading, last_kind)
        else:
            epochs.append(reading)
    return epochs


def _merge(earlier: Reading, later: Reading, last_kind: bytes) -> Reading:
    """One position, with what only the other reading knows.

    Sentences of one epoch may disagree. The finest wins, and of equals, as in gpsd, the last.
    """
    best, other = sorted(
        (later, earlier), key=lambda r: (not r.has_position, r.resolution_m, r.kind != last_kind)
    )
    gaps = {
        name: getattr(other, name)
        for name in ("speed_mps", "heading_deg", "accuracy_m")
        if math.isnan(getattr(best, name))
    }
    return replace(best, day=other.day if best.day is None else best.day, **gaps)


def _days(epochs: list[Reading]) -> list[int] | None:
    """The day of each epoch, carried across midnights from the nearest that states one.

    A receiver without a fix often states a date that it made up, so dates before the first
    fix never count, and other dates without a fix only if there is nothing better.
    """
    anchors = [e.day if e.has_position else None for e in epochs]
    if all(day is None for day in anchors):
        first = next((number for number, e in enumerate(epochs) if e.has_position), 0)
        anchors = [e.day if number >= first else None for number, e in enumerate(epochs)]
    if all(day is None for day in anchors):
        return None
    clocks = [epoch.time_of_day_ns for epoch in epochs]
    forward = _carry(clocks, anchors, 1)
    backward = _carry(clocks[::-1], anchors[::-1], -1)[::-1]
    return [min(pair)[1] for pair in zip(forward, backward, strict=True)]


def _carry(clocks: list[int], anchors: list[int | None], sign: int) -> list[tuple[float, int]]:
    """For each epoch: the time since the last anchor in this direction, and the day it implies."""
    carried: list[tuple[float, int]] = []
    distance, day, previous = math.inf, 0, 0
    for clock, anchor in zip(clocks, anchors, strict=True):
        if anchor is not None:
            distance, day = 0, anchor
        else:
            step = (sign * (clock - previous) + _DISORDER_NS) % DAY_NS - _DISORDER_NS
            distance, day = distance + abs(step), day + (previous + sign * step - clock) // DAY_NS
        carried.append((distance, day))
        previous = clock
    return carried
