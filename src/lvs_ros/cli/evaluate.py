"""`lvs evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Cluster, Seed, SitePath, Workers
from lvs_ros.cli.terminal import progress_bar, say, show_table, warn

Count = int | None


def command(
    recordings: Annotated[
        list[Path],
        typer.Argument(
            help="One honest recording to attack, or any with labelled attacks.", exists=True
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="The folder for the report and tables.", file_okay=False)
    ],
    model: Annotated[
        Path | None,
        typer.Option(
            help="A model from other traffic; else each rotation trains its own.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    distance: Annotated[
        list[float] | None,
        typer.Option(help="The on-road liar's r in metres; may be repeated.", min=1, max=100_000),
    ] = None,
    attacks: Annotated[
        Path | None,
        typer.Option(
            help="A YAML list `attacks`, in place of the standard set.", exists=True, dir_okay=False
        ),
    ] = None,
    on_road_only: Annotated[
        bool, typer.Option("--on-road-only", help="Leave out the other attacks.")
    ] = False,
    rotations: Annotated[int, typer.Option(help="Rotations of held-out blocks.", min=1, max=4)] = 4,
    block: Annotated[Count, typer.Option(help="Windows with a claim per block.", min=1)] = None,
    episode: Annotated[Count, typer.Option(help="Windows per on-road episode.", min=1)] = None,
    max_claims: Annotated[
        Count, typer.Option(help="Held-out claims per attack and rotation.", min=1)
    ] = None,
    site: SitePath = None,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Score every detector, and write a report. An honest recording is split and attacked."""
    import json

    from lvs_ros.engine.model import Model
    from lvs_ros.evaluation.experiment import evaluate
    from lvs_ros.evaluation.plan import Plan
    from lvs_ros.evaluation.report import story, tables
    from lvs_ros.evaluation.report.of_evaluation import write_evaluation
    from lvs_ros.outputs import check_writable, whole_recording
    from lvs_ros.recordings.files import read_recording
    from lvs_ros.settings import parse_settings
    from lvs_ros.simulation.attacks import load_attacks

    options = {
        "seed": seed,
        "distances_m": distance,
        "rotations": rotations,
        "block": block,
        "episode": episode,
        "max_claims": max_claims,
    }
    plan = parse_settings(Plan, json.dumps({k: v for k, v in options.items() if v}), "The options")
    if attacks or on_road_only:
        plan = plan.model_copy(update={"attacks": load_attacks(attacks) if attacks else ()})
    trained = Model.load(model) if model else None
    check_writable(out / "report.html")
    recordings = list(map(whole_recording, recordings))
    names = [path.resolve().name for path in recordings]
    names = names if len(set(names)) == len(names) else list(map(str, recordings))
    with progress_bar() as progress:
        read = [read_recording(path, site, progress=progress) for path in recordings]
        found = evaluate(
            dict(zip(names, read, strict=True)), plan, trained, workers, cluster, progress
        )
        progress("Writing the report", 0.0)
        write_evaluation(found, out)

    for note in found.notes:
        warn(note)
    if len(found.roc):
        scores = tables.benchmark(found)
        say(f"\n{scores.caption}")
        show_table(scores.header, scores.plain_rows(details=True))
    if found.comparisons:
        verdicts = tables.operating(found, *story.main_case(found))
        say(f"\n{verdicts.caption}")
        show_table(verdicts.header, verdicts.plain_rows(details=False))
    say("\n" + "\n".join(story.story(found)))
    say(f"\nWrote {out / 'report.html'}, with tables and figures beside it.")
