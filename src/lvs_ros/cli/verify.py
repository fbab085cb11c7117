"""`lvs verify`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lvs_ros.cli.options import ModelPath, RecordingPath, Seed, SitePath
from lvs_ros.cli.terminal import progress_bar, say, show_table, warn
from lvs_ros.errors import InputError

if TYPE_CHECKING:
    from lvs_ros.engine.tally import VehicleTally

MAX_LISTED = 30


def command(
    recording: RecordingPath,
    model: ModelPath,
    out: Annotated[Path, typer.Option(help="The CSV file to write.", dir_okay=False)],
    report: Annotated[
        Path | None, typer.Option(help="An HTML report to write as well.", dir_okay=False)
    ] = None,
    site: SitePath = None,
    keys: Annotated[
        Path | None,
        typer.Option(help="The site's keys, to drop what the live center dropped.", exists=True),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Judge every claim in a recording, without ROS."""
    from lvs_ros.engine.engine import Engine
    from lvs_ros.engine.model import Model
    from lvs_ros.engine.tally import add_to_tally
    from lvs_ros.outputs import check_apart
    from lvs_ros.recordings.csv_writer import csv_writer
    from lvs_ros.recordings.files import open_recording

    if report:
        from lvs_ros.evaluation.report.digest import Digest
        from lvs_ros.evaluation.report.of_run import write_run_report

    check_apart([out, report], [recording, model, site, keys])
    trained = Model.load(model)
    tally: dict[str, VehicleTally] = {}
    jammed_windows: Counter[str] = Counter()
    with progress_bar() as progress, csv_writer(out) as append:
        opened = open_recording(recording, site, keys, progress)
        engine = Engine(opened.site, trained, seed)
        digest, stream = Digest(engine.site) if report else None, opened.stream(progress)
        for verdicts in engine.run(digest.watch(stream) if digest else stream):
            append(verdicts.columns)
            add_to_tally(tally, verdicts)
            counts = verdicts.rsu_jammed.sum(axis=0).tolist()
            jammed_windows += Counter(dict(zip(engine.site.rsu_ids, counts, strict=True)))
            if digest:
                digest.add(verdicts)
        dropped = ", ".join(f"{count:,} {cause}" for cause, count in engine.drops.most_common())
        if not tally:
            fault = f"{recording} holds no usable claim or reading ({dropped or 'empty'})."
            raise InputError("\n".join([fault, *opened.notes]))
    notes = (*(finding.message for finding in engine.findings()), *opened.notes)
    if "track" not in trained.parameters:
        cause = f"{model} lacks the default detector, so every verdict is unknown."
        notes = (cause, *trained.notes, *notes)
    for note in notes:
        warn(note)
    if dropped:
        warn(f"Rows not used: {dropped}.")
    _summarise(tally)
    if jammed_windows:
        spells = (f"{rsu} {n * engine.site.window_s:,.1f} s" for rsu, n in jammed_windows.items())
        say(f"Jammed: {', '.join(spells)}.")
    say(f"Wrote {out}.")
    if report and digest:
        write_run_report(report, recording.resolve().name, digest, trained, notes, engine.drops)
        say(f"Wrote {report}.")


def _summarise(tally: "dict[str, VehicleTally]") -> None:
    kinds = ("verified", "rejected", "unknown")
    worst_first = sorted(tally.items(), key=lambda item: (-item[1].verdicts["rejected"], item[0]))
    show_table(
        ("vehicle", "windows with a claim", *kinds, "jammed", "main reason"),
        (
            (
                vehicle,
                own.verdicts.total(),
                *(f"{own.verdicts[kind] / max(own.verdicts.total(), 1):.1%}" for kind in kinds),
                own.jammed,
                own.main_reason,
            )
            for vehicle, own in worst_first[:MAX_LISTED]
        ),
    )
    if rest := worst_first[MAX_LISTED:]:
        rejected = sum(own.verdicts["rejected"] > 0 for _, own in rest)
        say(f"{len(rest):,} more vehicles, of which {rejected:,} were ever rejected.")
        total = sum((own.verdicts for own in tally.values()), Counter[str]())
        say(f"In all: {', '.join(f'{total[kind]:,} {kind}' for kind in kinds)}.")
