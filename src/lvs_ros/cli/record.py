"""`lvs record`."""

import math
import time
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Namespace
from lvs_ros.cli.terminal import say, show_table, warn


class Storage(str, Enum):
    mcap = "mcap"
    sqlite3 = "sqlite3"


def command(
    out: Annotated[Path, typer.Option(help="The bag folder to make. It must be new or empty.")],
    site: Annotated[
        Path | None,
        typer.Option(
            help="The site file to keep with the bag; else a running center's.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    duration_s: Annotated[
        float | None, typer.Option(help="Stop after this long, not at Ctrl-C.", min=0)
    ] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="A further topic of a standard type; may be repeated.")
    ] = None,
    format: Annotated[Storage, typer.Option(help="The bag's storage.")] = Storage.mcap,
    namespace: Namespace = "/",
) -> None:
    """Record a site's /lvs topics, /diagnostics and its gates' outputs to a bag."""
    from lvs_ros.nodes import topics
    from lvs_ros.nodes.recorder import Recorder
    from lvs_ros.nodes.running import ros_session, spin
    from lvs_ros.recordings.bags import BagWriter
    from lvs_ros.recordings.files import SITE_FILE
    from lvs_ros.site import load_site

    given = load_site(site) if site else None
    if out.is_dir() and not any(out.iterdir()):
        out.rmdir()
    with ros_session([]):
        bag = BagWriter(out, format.value)
        recorder = Recorder(bag, topic or (), namespace=namespace)
        with bag:
            if given:
                (out / SITE_FILE).write_text(given.to_yaml(), encoding="utf-8")
            warn(f"Recording to {out}. Stop with Ctrl-C.")
            end_s = time.monotonic() + (math.inf if duration_s is None else duration_s)
            spin(recorder, until=lambda: time.monotonic() >= end_s)
            recorder.write(everything=True)
        missing = [
            name
            for name in (topics.CLAIMS, topics.RSS, topics.SITE)
            if not recorder.counts[recorder.resolve_topic_name(name)]
        ]
    show_table(["topic", "messages"], sorted(recorder.counts.items()))
    say(f"Wrote {out}.")
    for name in missing:
        if name != topics.SITE:
            warn(f"Nothing arrived on {name}. `lvs doctor` checks discovery and QoS.")
        elif not given:
            warn("No center was running, so the bag carries no site. Use it with --site.")
