"""`lvs train`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import RecordingPath, Seed, SitePath
from lvs_ros.cli.terminal import progress_bar, say, warn


def command(
    recording: RecordingPath,
    out: Annotated[Path, typer.Option(help="The model file to write.", dir_okay=False)],
    site: SitePath = None,
    places: Annotated[
        Path | None,
        typer.Option(
            help="Also write the smallest detectable lie by place, as CSV.", dir_okay=False
        ),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Learn every detector from a recording of honest traffic."""
    from lvs_ros import api
    from lvs_ros.detectors.track.capability import place_table
    from lvs_ros.outputs import check_apart
    from lvs_ros.recordings.csv_writer import write_csv

    check_apart([out, places], [recording, site])
    with progress_bar() as progress:
        honest = api.read_recording(recording, site, progress=progress, honest=True)
        model = api.train(honest, seed, progress)
    model.save(out)
    if places and "track" in model.parameters:
        write_csv(places, place_table(model.parameters["track"]["places"], model.site))
    for note in honest.notes:
        warn(note)
    if attacked := int((honest.truth["attack"] != "none").sum()):
        warn(
            f"{recording} labels {attacked:,} rows of its truth as attacks. Training reads no "
            "labels, and learned those as normal. Train on honest traffic, such as that of "
            "`lvs simulate --honest`."
        )
    for note in model.notes:
        say(note)
    say(f"Wrote {out} with {', '.join(model.parameters)}.")
