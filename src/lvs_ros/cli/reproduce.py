"""`lvs reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Cluster, Seed, Workers
from lvs_ros.cli.terminal import progress_bar, say, show_table, warn


def command(
    out: Annotated[Path, typer.Option(help="The folder for tables and figures.", file_okay=False)],
    recording: Annotated[
        list[Path] | None,
        typer.Option(
            help="Honest traffic to run the location paper on as well; may be repeated.",
            exists=True,
        ),
    ] = None,
    tracks: Annotated[
        Path | None,
        typer.Option(
            help="A table of tracks for the spoofing paper, such as Lankershim's, or a folder "
            "with tracks.csv; else simulated ones.",
            exists=True,
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer and smaller runs.")] = False,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Rerun both papers' experiments, and print our figures beside theirs."""
    from lvs_ros.evaluation.papers import location, reproduce
    from lvs_ros.recordings.files import read_recording

    if tracks and tracks.is_dir():
        tracks /= "tracks.csv"
    with progress_bar() as progress:
        recordings = {}
        for number, path in enumerate(recording or (), 1):
            name = path.resolve().name
            if name in recordings or name in location.SIMULATED:
                name += f"_{number}"
            recordings[name] = read_recording(path, progress=progress)
            for note in recordings[name].notes:
                warn(note)
        found = reproduce(out, recordings, tracks, quick, seed, workers, cluster, progress)

    tables = {
        f"Location verification on {data}: total error (95% interval)": found.location_table(data)
        for data in found.location["data"].unique()
    }
    caption = f"Spoofing and jamming on {tracks or 'simulated tracks'}: % of episodes with an alarm"
    tables[caption] = found.spoofing_table()
    tables["The papers' claims; three errors are for r = 50, 75 and 100 m"] = found.claims()
    for caption, table in tables.items():
        say(f"\n{caption}")
        show_table(table.columns, table.to_numpy())
    say(f"\nWrote tables and figures to {out}.")
