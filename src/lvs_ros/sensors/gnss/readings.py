"""What one NMEA sentence or one UBX epoch says. pynmeagps and pyubx2 do the parsing."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import pynmeagps
import pyubx2

from lvs_ros.sensors.gnss.fix import is_position

DAY_NS = 86_400 * 10**9
UNIX_EPOCH = date(1970, 1, 1)
NMEA_FIELDS = {b"RMC": 9, b"GGA": 8, b"GLL": 6, b"GNS": 8, b"ZDA": 4, b"UBX": 12}
"""Fields that we need of each sentence. Receivers put odd things in the later ones."""
UBX_SIZES = {
    0x01: (20,),  # POSECEF
    0x02: (28,),  # POSLLH
    0x03: (16,),  # STATUS
    0x06: (52,),  # SOL
    0x07: (84, 92),  # PVT
    0x12: (36,),  # VELNED
    0x13: (28,),  # HPPOSECEF
    0x14: (36,),  # HPPOSLLH
    0x20: (16,),  # TIMEGPS
    0x21: (20,),  # TIMEUTC
}
"""The ids and payload sizes of the NAV messages that we read."""
PARSE_ERRORS = (
    pynmeagps.NMEAMessageError,
    pynmeagps.NMEAParseError,
    pynmeagps.NMEATypeError,
    pyubx2.UBXMessageError,
    pyubx2.UBXParseError,
    pyubx2.UBXTypeError,
)
_GPS_EPOCH = datetime(1980, 1, 6)
_KNOT_MPS = 1852 / 3600
_RANGE_ERROR_M = 3.0
"""A typical standard deviation of one range, which turns HDOP into metres."""


@dataclass(slots=True)
class Reading:
    time_of_day_ns: int
    day: int | None = None
    """Days since 1970, if stated."""
    latitude: float = math.nan
    """NaN unless the receiver calls the position valid."""
    longitude: float = math.nan
    resolution_m: float = math.inf
    speed_mps: float = math.nan
    heading_deg: float = math.nan
    accuracy_m: float = math.nan
    kind: bytes = b""
    """The sentence that gave the position, such as b"GGA"."""

    @property
    def has_position(self) -> bool:
        return is_position(self.latitude, self.longitude)


def nmea_reading(fields: list[bytes]) -> Reading | None:
    """`fields` starts with the sentence's name; its checksum has been checked."""
    kind = fields[0][-3:]
    needed = b",".join(fields[: NMEA_FIELDS[kind] + 1])
    talker = b"$P" if kind == b"UBX" else b"$GN"  # the parser knows only some talkers
    sentence = pynmeagps.NMEAReader.parse(
        talker + needed[len(fields[0]) - 3 :] + b"*00", validate=pynmeagps.VALNONE
    )
    clock = getattr(sentence, "time", None)
    if not isinstance(clock, time):
        return None

    def number(name: str) -> float:
        value = getattr(sentence, name, "")
        return math.nan if value == "" else float(value)

    def text(name: str) -> str:
        return str(getattr(sentence, name, ""))

    def mode_is_none(field: int) -> bool:
        return fields[field : field + 1] == [b"N"]

    reading = Reading(
        _time_of_day_ns(clock.hour, clock.minute, clock.second, clock.microsecond * 1000)
    )
    if kind == b"ZDA":
        reading.day = _day(*(getattr(sentence, name, "") for name in ("year", "month", "day")))
        return reading
    if isinstance(stated := getattr(sentence, "date", None), date):
        reading.day = (stated - UNIX_EPOCH).days
    valid = {
        b"RMC": text("status") in ("A", "D") and not mode_is_none(12),
        b"GLL": text("status") in ("A", "D") and not mode_is_none(7),
        b"GGA": number("quality") > 0,
        b"GNS": bool(text("posMode").strip("N")),
        b"UBX": text("navStat") not in ("", "NF", "TT"),
    }[kind]
    if valid and text("NS") in ("N", "S") and text("EW") in ("E", "W"):
        reading.latitude, reading.longitude = number("lat"), number("lon")
        digits = fields[fields.index(text("NS").encode()) - 1].partition(b".")[2]
        reading.kind, reading.resolution_m = kind, 1852 * 0.1 ** len(digits)
        if kind == b"UBX":
            reading.speed_mps, reading.heading_deg = number("SOG") / 3.6, number("COG")
            reading.accuracy_m = number("hAcc")
        else:
            reading.speed_mps, reading.heading_deg = number("spd") * _KNOT_MPS, number("cog")
            reading.accuracy_m = number("HDOP") * _RANGE_ERROR_M or math.nan
    return reading


def ubx_reading(epoch: dict[str, Any]) -> Reading | None:
    """`epoch` holds, by name, the NAV messages that share one time of week."""
    reading = _ubx_time(epoch)
    if reading is None or not _ubx_valid(epoch):
        return reading
    for name, resolution_m in (("HPPOSLLH", 1e-4), ("PVT", 0.011), ("POSLLH", 0.011)):
        message = epoch.get(name)
        if hasattr(message, "hAcc") and not getattr(message, "invalidLlh", 0):
            reading.latitude, reading.longitude = epoch[name].lat, epoch[name].lon
            reading.resolution_m, reading.accuracy_m = resolution_m, epoch[name].hAcc / 1000
            break
    else:
        for name, unit_m in (("HPPOSECEF", 0.001), ("POSECEF", 0.01), ("SOL", 0.01)):
            message = epoch.get(name)
            if message and not getattr(message, "invalidEcef", 0):
                x, y, z = (cm / 100 for cm in (message.ecefX, message.ecefY, message.ecefZ))
                if math.hypot(x, y, z) > 6e6:
                    reading.latitude, reading.longitude, _ = pynmeagps.ecef2llh(x, y, z)
                    reading.resolution_m, reading.accuracy_m = 0.017, message.pAcc * unit_m
                    break
    if pvt := epoch.get("PVT"):
        reading.speed_mps, reading.heading_deg = pvt.gSpeed / 1000, pvt.headMot
    elif velocity := epoch.get("VELNED"):
        reading.speed_mps, reading.heading_deg = velocity.gSpeed / 100, velocity.heading
    return reading


def _ubx_valid(epoch: dict[str, Any]) -> bool:
    if pvt := epoch.get("PVT"):
        return bool(pvt.fixType and pvt.gnssFixOk and not getattr(pvt, "invalidLlh", 0))
    if solution := epoch.get("SOL"):
        return bool(solution.gpsFix and solution.gpsfixOK)
    if status := epoch.get("STATUS"):
        return bool(status.gpsFix and status.gpsFixOk)
    # These carry no flag. Without a fix, their stated error grows to kilometres.
    errors_m = [epoch[n].hAcc / 1000 for n in ("POSLLH", "HPPOSLLH") if n in epoch]
    errors_m += [
        epoch[n].pAcc / unit for n, unit in (("POSECEF", 100), ("HPPOSECEF", 1000)) if n in epoch
    ]
    return min(errors_m, default=math.inf) < 100


def _ubx_time(epoch: dict[str, Any]) -> Reading | None:
    pvt, utc = epoch.get("PVT"), epoch.get("TIMEUTC")
    if pvt and pvt.validTime:
        day = _day(pvt.year, pvt.month, pvt.day) if pvt.validDate else None
        return Reading(_time_of_day_ns(pvt.hour, pvt.min, pvt.second, pvt.nano), day)
    if utc and utc.validUTC:
        day = _day(utc.year, utc.month, utc.day)
        return Reading(_time_of_day_ns(utc.hour, utc.min, utc.sec, utc.nano), day)
    # What remains is GPS time, which is ahead of UTC by the leap seconds since 1980.
    week_ms = next(iter(epoch.values())).iTOW
    gps, solution = epoch.get("TIMEGPS"), epoch.get("SOL")
    dated = gps if gps and gps.weekValid else solution if solution and solution.wknSet else None
    if dated is None or dated.week < 0:
        leap_s = pynmeagps.leapsecond(datetime.now())
        return Reading((week_ms * 10**6 - leap_s * 10**9) % DAY_NS)
    moment = _GPS_EPOCH + timedelta(weeks=dated.week, milliseconds=week_ms)
    moment -= timedelta(
        seconds=gps.leapS if gps and gps.leapSValid else pynmeagps.leapsecond(moment)
    )
    clock_ns = _time_of_day_ns(moment.hour, moment.minute, moment.second, moment.microsecond * 1000)
    return Reading(clock_ns + dated.fTOW, (moment.date() - UNIX_EPOCH).days)


def _time_of_day_ns(hour: int, minute: int, second: int, nanosecond: int) -> int:
    """u-blox rounds to the nearest second, so its nanoseconds may be negative."""
    return ((hour * 60 + minute) * 60 + second) * 10**9 + nanosecond


def _day(year: Any, month: Any, day: Any) -> int | None:
    try:
        return (date(year, month, day) - UNIX_EPOCH).days if 1980 <= year < 2200 else None
    except (TypeError, ValueError, OverflowError):
        return None
