"""`lvs survey`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lvs_ros.cli.terminal import progress_bar, say, warn
from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent

if TYPE_CHECKING:
    from lvs_ros.sensors.gnss.fix import Fix


def command(
    rsu: Annotated[str, typer.Option(help="The RSU to add or move.")],
    site: Annotated[
        Path, typer.Option(help="The site file to change or create.", dir_okay=False)
    ] = Path("site.yaml"),
    file: Annotated[
        Path | None, typer.Option(help="Take the fixes from this GNSS log or bag.", exists=True)
    ] = None,
    topic: Annotated[
        str | None, typer.Option(help="Take them from this NavSatFix topic, live or in the bag.")
    ] = None,
    gpsd: Annotated[
        str, typer.Option(help="Otherwise, take them from the gpsd at this host:port.")
    ] = "127.0.0.1:2947",
    duration_s: Annotated[
        float, typer.Option(help="Seconds to listen to a live source.", min=0.1, max=86_400)
    ] = 120,
    height_m: Annotated[
        float | None, typer.Option(help="Height above the vehicles' antennas.", min=0, max=1000)
    ] = None,
    max_spread_m: Annotated[
        float, typer.Option(help="Refuse fixes that scatter more than this.", min=0)
    ] = 15,
) -> None:
    """Write an RSU's position into the site file, from averaged fixes."""
    from lvs_ros.sensors.gnss.survey import average, place_rsu

    place = average(_fixes(file, topic, gpsd, duration_s), max_spread_m)
    say(
        f"{rsu} is at latitude {place.latitude}, longitude {place.longitude}: the mean of "
        f"{place.fixes - place.outliers:,} of {place.fixes:,} fixes, spread {place.spread_m:.1f} m."
    )
    place_rsu(site, rsu, place.latitude, place.longitude, height_m)
    say(f"Wrote {site}.")


def _fixes(file: Path | None, topic: str | None, address: str, duration_s: float) -> "list[Fix]":
    from lvs_ros.sensors.gnss.files import read_track

    with progress_bar() as progress:
        if file is None:
            return [fix for fix, _ in live_fixes(address, topic, duration_s, progress)]
        track = read_track(file, topic, progress=progress)
    for note in track.notes:
        warn(note)
    return track.fixes


def live_fixes(
    address: str, topic: str | None, duration_s: float, progress: Progress = silent
) -> "list[tuple[Fix, int]]":
    """From the topic if one is named, and else from gpsd; each with its arrival time."""
    from lvs_ros.sensors.gnss import gpsd
    from lvs_ros.sensors.health import SourceDown

    try:
        if not topic:
            return gpsd.listen(address, duration_s, progress)
        from lvs_ros.nodes.probing import listen_to_fixes

        return listen_to_fixes(topic, duration_s, progress)
    except SourceDown as down:
        raise InputError(str(down)) from down
