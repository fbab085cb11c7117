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
    seed: Seed = 0,
) -> None:
    """Learn every detector from a recording of honest traffic."""
    from lvs_ros import api

    with progress_bar() as progress:
        honest = api.read_recording(recording, site, progress=progress, honest=True)
        model = api.train(honest, seed, progress)
    model.save(out)
    for note in honest.notes:
        warn(note)
    for note in model.notes:
        say(note)
    say(f"Wrote {out} with {', '.join(model.parameters)}.")
