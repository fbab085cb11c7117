"""`lvs convert`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Overwrite, RecordingPath, SitePath
from lvs_ros.cli.terminal import progress_bar, say, warn


class Format(str, Enum):
    tables = "tables"
    mcap = "mcap"
    sqlite3 = "sqlite3"


def command(
    recording: RecordingPath,
    out: Annotated[
        Path, typer.Option(help="The folder to write, or a bare bag file: NAME.mcap or NAME.db3.")
    ],
    format: Annotated[
        Format | None,
        typer.Option(help="What the folder holds. Else tables become MCAP, and a bag tables."),
    ] = None,
    site: SitePath = None,
    keys: Annotated[
        Path | None,
        typer.Option(help="The site's keys: leave out what the center refused.", exists=True),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(help="Which site to take from a bag that holds several.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a bag into tables, or tables into a bag."""
    from lvs_ros.recordings import files

    otherwise = "tables" if files.is_bag(recording) else "mcap"
    chosen = format.value if format else files.format_for(out, otherwise)
    files.check_output(out, overwrite)
    with progress_bar() as progress:
        rows, notes = files.convert_recording(
            recording, out, chosen, overwrite, site, keys, namespace, progress
        )
    for note in notes:
        warn(note)
    say(f"Wrote {out} as {chosen}: {rows['claims']:,} claims, {rows['rss']:,} readings.")
