"""`lvs import`."""

import math
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lvs_ros.cli.inspect import FirstDay
from lvs_ros.cli.options import Overwrite
from lvs_ros.cli.terminal import progress_bar, say, show_table, warn
from lvs_ros.errors import InputError

if TYPE_CHECKING:
    from lvs_ros.sensors.importing.importer import Clock

_UNITS = ("s", "ms", "us", "ns")


def _many(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} May be repeated.")


Texts = list[str] | None


def command(
    site: Annotated[Path, typer.Option(help="The site file.", exists=True, dir_okay=False)],
    out: Annotated[Path, typer.Option(help="The recording to write.")],
    rsu: Annotated[Texts, _many("ID=FILE", "One RSU's capture or CSV.")] = None,
    vehicle: Annotated[Texts, _many("ID=FILE", "One vehicle's GNSS log, bag or CSV.")] = None,
    rss: Annotated[Texts, _many("FILE", "A CSV with the readings of several RSUs.")] = None,
    claims: Annotated[Texts, _many("FILE", "A CSV with the fixes of several vehicles.")] = None,
    rss_vehicle: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Whose readings a CSV holds, if it does not say."),
    ] = None,
    column: Annotated[
        Texts, _many("OURS=THEIRS", "A CSV's own heading, as rss_dbm=Signal or claims.time=UTC.")
    ] = None,
    time_unit: Annotated[
        Texts, _many("[TABLE=]UNIT", "s, ms, us or ns, for all CSVs or for rss or claims.")
    ] = None,
    topic: Annotated[Texts, _many("[ID=]TOPIC", "The NavSatFix topic of a bag.")] = None,
    offset: Annotated[Texts, _many("ID=SECONDS", "Add to an RSU's or vehicle's times.")] = None,
    first_day: FirstDay = None,
    overwrite: Overwrite = False,
) -> None:
    """Build a recording from captures, GNSS logs, bags or your own CSV files."""
    units = dict(_pairs("time-unit", time_unit, optional=True))
    if not units.keys() <= {"", "rss", "claims"} or not set(units.values()) <= set(_UNITS):
        raise InputError(f"--time-unit takes one of {', '.join(_UNITS)}, or such as claims=ms.")
    files = {
        "rss": _pairs("rsu", rsu) + [("", name) for name in rss or []],
        "claims": _pairs("vehicle", vehicle) + [("", name) for name in claims or []],
    }
    offsets_s = {name: _seconds(text) for name, text in _pairs("offset", offset)}

    from lvs_ros.recordings.files import check_output, write_recording
    from lvs_ros.sensors.importing.importer import import_files
    from lvs_ros.sensors.importing.sources import Sources
    from lvs_ros.site import load_site

    check_output(out, overwrite)
    sources = Sources(
        rss=[(id, Path(name).expanduser()) for id, name in files["rss"]],
        claims=[(id, Path(name).expanduser()) for id, name in files["claims"]],
        columns=dict(_pairs("column", column)),
        time_units=units,
        topics=dict(_pairs("topic", topic, optional=True)),
        offsets_s=offsets_s,
        rss_vehicle=rss_vehicle,
        first_day=first_day.date() if first_day else None,
    )
    with progress_bar() as progress:
        recording, clocks = import_files(load_site(site), sources, progress)
        write_recording(recording, out, overwrite, progress=progress)
    for note in recording.notes:
        warn(note)
    _show_clocks(clocks)
    say(f"Wrote {out} with {len(recording.claims):,} claims and {len(recording.rss):,} readings.")


def _pairs(option: str, texts: Texts, optional: bool = False) -> list[tuple[str, str]]:
    """Each KEY=VALUE. If the key is `optional`, it is "" where left out."""
    pairs = []
    for text in texts or []:
        key, _, value = (text if "=" in text else f"={text}").partition("=")
        if not value or not (key or optional):
            raise InputError(f"--{option} needs a name, = and a value; it got {text!r}.")
        pairs.append((key, value))
    return pairs


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not abs(seconds) < 2**32:
        raise InputError(f"--offset needs seconds, such as north=-1.5; it got {text!r}.")
    return seconds


def _show_clocks(clocks: "list[Clock]") -> None:
    show_table(
        ("clock", "rows", "starts (UTC)", "lasts", "added", "basis", "seems ahead by"),
        (
            (
                clock.name,
                f"{clock.rows:,}",
                f"{datetime(1970, 1, 1) + timedelta(seconds=clock.start_ns / 1e9):%F %T}",
                f"{(clock.end_ns - clock.start_ns) / 1e9:,.0f} s",
                f"{clock.added_s:+.3f} s",
                clock.basis or "-",
                "cannot tell" if clock.lag is None else f"{clock.lag.lag_s:+.2f} s",
            )
            for clock in clocks
        ),
    )
    # One wrong clock shows on both sides, and must be corrected only once.
    wrong = [clock for clock in clocks if clock.lag and clock.lag.is_clear]
    for clock in [clock for clock in wrong if clock.role == "vehicle"] or wrong:
        if clock.lag:
            warn(
                f"{clock.name}: signal follows range better (correlation "
                f"{clock.lag.correlation:.2f}, not {clock.lag.uncorrected:.2f}) with "
                f"--offset {clock.name}={clock.added_s - clock.lag.lag_s:+.2f}"
            )
