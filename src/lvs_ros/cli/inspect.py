"""`lvs inspect`."""

import atexit
import gc
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.terminal import progress_bar, say, warn

FirstDay = Annotated[
    datetime | None,
    typer.Option(
        "--date", formats=["%Y-%m-%d"], help="The UTC date of the first fix, if the log has none."
    ),
]


def command(
    file: Annotated[
        Path, typer.Argument(help="A capture, an NMEA or UBX log, or a bag.", exists=True)
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The CSV file to write; without it, only a summary.", dir_okay=False),
    ] = None,
    topic: Annotated[
        str | None, typer.Option(help="The one NavSatFix topic of a bag to read; else all.")
    ] = None,
    first_day: FirstDay = None,
) -> None:
    """Decode a Wi-Fi capture, a GNSS log or a bag's fixes into a table."""
    from lvs_ros.sensors.inspection import inspect_file

    with progress_bar() as progress:
        summary, notes = inspect_file(file, out, topic, first_day and first_day.date(), progress)
    for note in notes:
        warn(note)
    say(summary)
    # Python's last collection, over all imported modules, takes longer than a small capture does.
    atexit.register(gc.freeze)
