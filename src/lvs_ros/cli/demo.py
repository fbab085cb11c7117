"""`lvs demo`."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lvs_ros.cli.options import Overwrite
from lvs_ros.cli.terminal import progress_bar, say, show_table, warn

if TYPE_CHECKING:
    from lvs_ros.nodes.demo import Outcome
    from lvs_ros.recordings.recording import Recording


def command(
    out: Annotated[
        Path | None,
        typer.Option(
            help="The folder for the bag, model and logs; else a new one under lvs-demo/.",
            file_okay=False,
        ),
    ] = None,
    scenario: Annotated[str, typer.Option(help="A scenario file or bundled name.")] = "demo",
    shared_graph: Annotated[
        bool,
        typer.Option(
            "--shared-graph",
            help="Use this shell's ROS domain and network, where `ros2 topic` and RViz can see "
            "the demo, in place of a private domain on loopback.",
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a site, train, and run the real nodes with attacks under way."""
    from lvs_ros import api
    from lvs_ros.cli.live_view import LiveView
    from lvs_ros.nodes.demo import Demo
    from lvs_ros.nodes.processes import Processes, loopback_environment, private_domain
    from lvs_ros.nodes.running import ros_session
    from lvs_ros.recordings.files import check_output
    from lvs_ros.simulation import load_scenario, simulate

    out = out or Path("lvs-demo", time.strftime("%Y%m%d-%H%M%S"))
    bag, model = out / "bag", out / "site.model"
    for recording in (bag, out / "simulated"):
        check_output(recording, overwrite)
    plan = load_scenario(scenario)
    with ExitStack() as stack:
        if not shared_graph:
            domain = stack.enter_context(private_domain())
            os.environ.update(loopback_environment(), ROS_DOMAIN_ID=str(domain))
        stack.enter_context(ros_session([]))
        keys = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lvs-demo-keys-")))
        traffic = simulate(plan)
        demo = Demo(traffic, out, keys, stack.enter_context(Processes()))
        warn("Learning the site from simulated honest traffic. The first run also compiles.")
        with progress_bar() as progress:
            api.train(simulate(plan.honest()), progress=progress).save(model)
        warn(f"Starting {demo.node_count + 1} nodes.")
        demo.start_center(model)
        shutil.rmtree(bag, ignore_errors=True)
        with LiveView(f"simulated site, {plan.duration_s:g} s") as view:
            outcome = demo.run(view)
    if outcome.verdicts:
        _summarise(outcome, traffic)
    say(f"\nThe run is in {bag}. Judge it again with:")
    say(f"  lvs verify {bag} --model {model} --out {out / 'verdicts.csv'}")
    if not outcome.finished:
        raise typer.Exit(130)
    if not outcome.verdicts:
        raise ChildProcessError(f"No verdict arrived. The nodes' logs are in {out / 'logs'}.")


def _summarise(outcome: "Outcome", traffic: "Recording") -> None:
    import pandas as pd

    from lvs_ros.engine.verdicts import Verdicts
    from lvs_ros.evaluation.catches import RECOVERY_S, compare

    window_ns = traffic.site.window_ns
    verdicts = pd.DataFrame(Verdicts.join(outcome.verdicts).columns)
    verdicts["time_ns"] -= outcome.shift_ns
    truth = pd.DataFrame(traffic.truth)
    zero_ns = truth["time_ns"].min() // window_ns * window_ns
    if not outcome.finished:
        truth = truth[truth["time_ns"] < verdicts["time_ns"].max()]
    found = compare(verdicts, truth, window_ns)

    say("\nAgainst the truth, which no node saw:")
    show_table(
        ["attack", "on", "when", "result"],
        [
            [
                catch.attack,
                " ".join(catch.vehicles),
                f"{(catch.start_ns - zero_ns) / 1e9:.1f} to {(catch.end_ns - zero_ns) / 1e9:.1f} s",
                "MISSED"
                if catch.caught_ns is None
                else f"caught after {(catch.caught_ns + window_ns - catch.start_ns) / 1e9:.1f} s",
            ]
            for catch in found.attacks
        ],
    )
    say(
        f"False alarms: {found.false_alarms:,} in {found.honest_windows:,} honest windows, besides "
        f"{found.tail_alarms:,} within {RECOVERY_S:g} s of an attack's end."
    )
    for vehicle, fixes in outcome.fixes.items():
        say(f"Gate of {vehicle}: {fixes[True]:,} fixes passed, {fixes[False]:,} marked as no fix.")
