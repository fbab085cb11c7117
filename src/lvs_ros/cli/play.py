"""`lvs play`."""

import time
from typing import Annotated

import typer

from lvs_ros.cli.options import Namespace, RecordingPath, SitePath
from lvs_ros.cli.terminal import progress_bar, say, warn


def command(
    recording: RecordingPath,
    rate: Annotated[
        float,
        typer.Option(help="Times real time; 0 is as fast as the center takes it.", min=0, max=1e6),
    ] = 1.0,
    wait: Annotated[
        float,
        typer.Option(help="Seconds to wait for a center before playing without one.", min=0),
    ] = 30.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    site: SitePath = None,
    namespace: Namespace = "/",
) -> None:
    """Publish a recording's claims and reports, and /clock. Silences are skipped."""
    from lvs_ros.nodes.player import Player, Playlist
    from lvs_ros.nodes.running import ros_session, spin

    with progress_bar() as progress:
        playlist = Playlist(recording, site, progress)
    for note in playlist.notes:
        warn(note)
    with ros_session([]):
        player = Player(namespace=namespace)
        warn("Waiting for a processing_center with use_sim_time:=true")
        end_s = time.monotonic() + wait
        if not spin(player, until=lambda: player.center_is_ready() or time.monotonic() >= end_s):
            raise typer.Abort
        if not player.center_is_ready():
            warn("Found none; playing anyway.")
        with progress_bar() as progress:
            player.play(playlist.events(progress), playlist.site, rate)
            while loop:
                player.play(playlist.events(progress), playlist.site, rate)
    say(f"Played {player.played:,} messages.")
    if player.unconfirmed:
        raise ConnectionError("The center missed some of them, so its verdicts may differ.")
