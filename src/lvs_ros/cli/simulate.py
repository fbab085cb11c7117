"""`lvs simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Overwrite
from lvs_ros.cli.terminal import progress_bar, say, warn


def command(
    scenario: Annotated[str, typer.Argument(help="A scenario file, or `crossing` or `demo`.")],
    out: Annotated[Path, typer.Option(help="The recording to write.")],
    honest: Annotated[
        bool,
        typer.Option(
            "--honest", help="Other traffic at the same place, without attacks: to train on."
        ),
    ] = False,
    seed: Annotated[int | None, typer.Option(help="In place of the scenario's.", min=0)] = None,
    duration: Annotated[
        float | None,
        typer.Option(
            "--duration-s", "--duration", help="In place of the scenario's.", min=0.01, max=1e8
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a labelled recording of a simulated site."""
    from lvs_ros.recordings.files import check_output, write_recording
    from lvs_ros.simulation import load_scenario, simulate

    check_output(out, overwrite)
    plan = load_scenario(scenario)
    if duration is not None and plan.traffic.tracks:
        raise typer.BadParameter("The scenario's table of tracks sets its duration.")
    plan = plan if seed is None else plan.changed(seed=seed)
    plan = plan.honest() if honest else plan
    plan = plan if duration is None else plan.changed(duration_s=duration)
    with progress_bar() as progress:
        recording = simulate(plan, progress=progress)
        write_recording(recording, out, overwrite, progress=progress)
    for note in recording.notes:
        warn(note)
    vehicles = len(set(recording.truth["vehicle"]))
    say(f"Wrote {out}: {len(recording.claims):,} claims of {vehicles:,} vehicles.")
