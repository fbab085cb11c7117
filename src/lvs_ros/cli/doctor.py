"""`lvs doctor`."""

from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lvs_ros.cli.options import Namespace
from lvs_ros.cli.survey import live_fixes
from lvs_ros.cli.terminal import say
from lvs_ros.errors import InputError

if TYPE_CHECKING:
    from lvs_ros.sensors.health import Status

_NO_ROS = "Source your ROS 2 setup.bash and this workspace's, or install lvs_ros[ros]."


class Mode(str, Enum):
    monitor = "monitor"
    access_point = "access_point"


def command(
    site: Annotated[Path | None, typer.Option(help="The site file.")] = None,
    interface: Annotated[str | None, typer.Option(help="Check this Wi-Fi interface.")] = None,
    mode: Annotated[Mode, typer.Option(help="The mode that an RSU's card needs.")] = Mode.monitor,
    channel: Annotated[int | None, typer.Option(help="The site's Wi-Fi channel.", min=1)] = None,
    vehicle: Annotated[
        str | None, typer.Option(help="The interface is this vehicle's, and not an RSU's.")
    ] = None,
    gpsd: Annotated[
        str | None, typer.Option(help="Check the fix of this gpsd, such as 127.0.0.1:2947.")
    ] = None,
    topic: Annotated[
        str | None, typer.Option(help="Check the fix on this NavSatFix topic.")
    ] = None,
    keys: Annotated[Path | None, typer.Option(help="Check this key file.")] = None,
    namespace: Namespace = "/",
    ros: Annotated[bool, typer.Option(help="Check discovery, QoS and other hosts' clocks.")] = True,
    duration_s: Annotated[float, typer.Option(help="Seconds to listen.", min=0.1, max=600)] = 3,
    list_transmitters: Annotated[
        bool, typer.Option("--list-transmitters", help="Show the MAC addresses of others too.")
    ] = False,
) -> None:
    """Check this host's card, receiver, clock and ROS graph, and say how to fix each."""
    from lvs_ros.sensors import checkup
    from lvs_ros.sensors.health import ERROR, OK, Status
    from lvs_ros.sensors.wifi.beacon import address_health
    from lvs_ros.site import load_site

    if vehicle and not (site and interface):
        raise InputError("--vehicle needs --site and --interface, to compare their addresses.")

    def checks() -> "Iterator[Status]":
        members = None
        try:
            if site:
                yield checkup.check_site(members := load_site(site))
        except (InputError, OSError) as error:
            yield Status("site", ERROR, str(error))
        if keys:
            yield checkup.check_keys(keys)
        if interface and vehicle and members:
            yield address_health(members, vehicle, interface)
            yield from checkup.check_beacon(interface, channel)
        elif interface:
            monitor = mode is Mode.monitor
            yield from checkup.check_card(
                interface, monitor, channel, members, duration_s, list_transmitters
            )
        yield checkup.check_time_service()
        try:
            if gpsd or topic:
                yield from checkup.check_fixes(live_fixes(gpsd or "", topic, duration_s))
        except (InputError, ImportError) as down:
            yield Status("fix", ERROR, str(down))
        if ros:
            try:
                from lvs_ros.nodes.probing import check_graph
            except ImportError as error:
                yield Status("ros", ERROR, f"{error}. {_NO_ROS}")
            else:
                yield from check_graph(members, namespace, duration_s)

    failed = False
    for status in checks():
        word = {OK: "ok", ERROR: "FAIL"}.get(status.level, "WARN")
        say(f"{word:<5}{status.name}: {status.message}")
        failed |= status.level is ERROR
    unchecked = {"a card (--interface)": interface, "a fix (--gpsd or --topic)": gpsd or topic}
    if names := [name for name, given in unchecked.items() if not given]:
        say(f"Not checked: {', '.join(names)}.")
    raise typer.Exit(int(failed))
