"""`lvs verify`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import ModelPath, RecordingPath, Seed, SitePath


def command(
    recording: RecordingPath,
    model: ModelPath,
    out: Annotated[Path, typer.Option(help="The CSV file to write.", dir_okay=False)],
    site: SitePath = None,
    seed: Seed = 0,
) -> None:
    """Judge every claim in a recording, without ROS."""
    import pandas as pd

    from lvs_ros import api

    verdicts = api.verify(api.read_recording(recording, site), api.Model.load(model), seed)
    table = pd.DataFrame(verdicts.columns).rename(columns={"time_ns": "time"})
    table.assign(time=table["time"] / 1e9).to_csv(out, index=False)
