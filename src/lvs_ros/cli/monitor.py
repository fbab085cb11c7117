"""`lvs monitor`."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.options import Namespace


def command(
    namespace: Namespace = "/",
    keys: Annotated[
        Path | None,
        typer.Option(
            help="A vehicle's key file or the folder of keys: show only signed verdicts.",
            exists=True,
        ),
    ] = None,
    duration_s: Annotated[
        float | None, typer.Option(help="Stop after this long, not at Ctrl-C.", min=0)
    ] = None,
) -> None:
    """Watch a running site: RSUs, vehicles, verdicts, attacks and warnings."""
    from lvs_ros.cli.live_view import LiveView
    from lvs_ros.nodes.monitor import Monitor
    from lvs_ros.nodes.running import ros_session, spin
    from lvs_ros.security import load_keys

    trusted = load_keys(keys) if keys else None
    title = f"site {namespace}" + ("" if trusted else ", signatures not checked")
    with ros_session([]), LiveView(title) as view:
        end_s = time.monotonic() + (math.inf if duration_s is None else duration_s)
        spin(Monitor(view, trusted, namespace=namespace), until=lambda: time.monotonic() >= end_s)
