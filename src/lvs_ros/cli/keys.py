"""`lvs keys`."""

from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.cli.terminal import say, show_table
from lvs_ros.errors import InputError

command = typer.Typer(
    help="Issue and revoke the keys that authenticate RSUs, vehicles and centers.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[
    Path, typer.Option("--keys", "--out", help="The site's folder of keys.", file_okay=False)
]
Rsus = Annotated[list[str] | None, typer.Option(help="An RSU's id. May be repeated.")]
Vehicles = Annotated[list[str] | None, typer.Option(help="A vehicle's id. May be repeated.")]
Centers = Annotated[list[str] | None, typer.Option(help="A center's id. May be repeated.")]


@command.command()
def issue(
    keys: Folder = Path("keys"),
    site: Annotated[
        Path | None,
        typer.Option(
            help="A site file: its RSUs, its vehicles and a center, except any that were revoked.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    rsu: Rsus = None,
    vehicle: Vehicles = None,
    center: Centers = None,
) -> None:
    """Give a key to each named node that has none. Existing keys stay as they are."""
    from lvs_ros import security
    from lvs_ros.security.keys import REGISTER

    nodes = _nodes(rsu, vehicle, center)
    if site:
        from lvs_ros.site import load_site

        members = load_site(site)
        senders = security.load_keys(keys).senders if (keys / REGISTER).exists() else ()
        known = {(sender.role, sender.id) for sender in senders}
        has_center = center or any(sender.role == "center" for sender in senders)
        vehicles = [member.id for member in members.vehicles]
        listed = _nodes(list(members.rsu_ids), vehicles, None if has_center else ["main"])
        nodes += [node for node in listed if node not in known]
    elif not nodes:
        raise InputError("Name the nodes with --site, --rsu, --vehicle or --center.")
    _hand_out(security.issue(keys, nodes))


@command.command()
def revoke(
    keys: Folder = Path("keys"), rsu: Rsus = None, vehicle: Vehicles = None, center: Centers = None
) -> None:
    """Stop accepting the named nodes' keys. `issue` can then give them new ones."""
    from lvs_ros import security

    if not (nodes := _nodes(rsu, vehicle, center)):
        raise InputError("Name the nodes with --rsu, --vehicle or --center.")
    changed = security.revoke(keys, nodes)
    say(f"Revoked {', '.join(f'{role} {id}' for role, id in nodes)}.")
    _hand_out(changed)


@command.command("list")
def list_keys(keys: Folder = Path("keys")) -> None:
    """Show every key that was issued, without its secret."""
    from datetime import datetime, timezone

    from lvs_ros import security

    def state(revoked_ns: int | None) -> str:
        if revoked_ns is None:
            return "valid"
        return f"revoked {datetime.fromtimestamp(revoked_ns / 1e9, timezone.utc):%F %T} UTC"

    senders = security.load_keys(keys).senders
    show_table(("role", "id", "state"), [(s.role, s.id, state(s.revoked_ns)) for s in senders])


def _nodes(*ids: list[str] | None) -> list[tuple[str, str]]:
    roles = zip(("rsu", "vehicle", "center"), ids, strict=True)
    return [(role, id) for role, names in roles for id in names or ()]


def _hand_out(paths: list[Path]) -> None:
    say("Copy each of these files to its own node only:" if paths else "No key file changed.")
    for path in paths:
        say(f"  {path}")
