"""`lvs inject`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Overwrite, RecordingPath, Seed, SitePath
from lvs_ros.cli.terminal import progress_bar, say, show_table, warn


def _list_kinds(wanted: bool) -> None:
    if not wanted:
        return
    from lvs_ros.simulation.attacks import KINDS

    for name, kind in KINDS.items():
        keys = ", ".join(key for key in kind.model_fields if key != "kind")
        say(f"{name}\n    {kind.__doc__}\n    {keys}")
    raise typer.Exit


def command(
    recording: RecordingPath,
    out: Annotated[Path, typer.Option(help="The labelled recording to write.")],
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="A kind and its settings, as in 'drift rate_mps=2 start_s=60'. May be repeated.",
        ),
    ] = None,
    attacks: Annotated[
        Path | None,
        typer.Option(help="A YAML file with a list `attacks`.", exists=True, dir_okay=False),
    ] = None,
    site: SitePath = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    list_kinds: Annotated[
        bool,
        typer.Option(
            "--list", help="Show every kind and its settings.", is_eager=True, callback=_list_kinds
        ),
    ] = False,
) -> None:
    """Add labelled attacks and faults to any recording."""
    if not attack and not attacks:
        raise typer.BadParameter("Give --attack or --attacks. `lvs inject --list` shows the kinds.")
    from collections import Counter

    from lvs_ros.recordings.files import check_output, read_recording, write_recording
    from lvs_ros.simulation.attacks import inject, load_attacks, parse_attack

    check_output(out, overwrite)
    wanted = [*(load_attacks(attacks) if attacks else ()), *map(parse_attack, attack or ())]
    with progress_bar() as progress:
        source = read_recording(recording, site, progress=progress)
        progress("Injecting", 0.5)
        attacked = inject(source, wanted, seed)
        write_recording(attacked, out, overwrite, progress=progress)
    for note in attacked.notes:
        warn(note)
    labels = Counter(attacked.truth["attack"].tolist())
    show_table(("truth", "rows"), ((label, f"{n:,}") for label, n in labels.most_common()))
    say(f"Wrote {out}.")
