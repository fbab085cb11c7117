"""Issues and revokes keys in one folder, which stays with the site's operator."""

import fcntl
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lvs_ros.errors import InputError
from lvs_ros.outputs import opened, remove_abandoned
from lvs_ros.security.keys import KEY_BYTES, REGISTER, ROLES, Keys, Sender, key_path, load_keys

LISTENS_TO = {"center": ROLES, "vehicle": ("center",), "rsu": ()}
MAX_ID_LENGTH = 64


def issue(folder: str | Path, nodes: Iterable[tuple[str, str]]) -> list[Path]:
    """Give a key to each (role, id) that has none. Returns the files to hand to their nodes."""
    folder, nodes = Path(folder), list(dict.fromkeys(nodes))
    for role, id in nodes:
        too_long = len(id) > MAX_ID_LENGTH or len(key_path(folder, role, id).name) > 255
        if role not in ROLES or not id or too_long:
            raise InputError(
                f"Cannot issue a key to {role} {id[:80]!r}. Roles are {', '.join(ROLES)}, and an "
                f"id has 1 to {MAX_ID_LENGTH} characters."
            )
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with _locked(folder):
        if (folder / REGISTER).exists():
            senders = list(load_keys(folder).senders)
        elif any(any(folder.glob(f"{role}-*.key")) for role in ROLES):
            raise InputError(
                f"{folder} holds keys but no {REGISTER}. Issue keys in the folder where the "
                "others were made, or in an empty one."
            )
        else:
            senders = []
            Keys(folder / REGISTER, "register", "", b"", ()).save()
            with (folder / ".gitignore").open("a") as ignored:
                ignored.write("\n*.key\n")
        valid = {(sender.role, sender.id) for sender in senders if sender.revoked_ns is None}
        written = []
        for role, id in nodes:
            if (role, id) not in valid:
                secret = key = secrets.token_bytes(KEY_BYTES)
                written.append(key_path(folder, role, id))
                if role == "vehicle":  # Its file follows from the register.
                    written[-1].unlink(missing_ok=True)
                else:
                    Keys(written[-1], role, id, secret, ()).save()
                    private = Ed25519PrivateKey.from_private_bytes(secret)
                    key = private.public_key().public_bytes_raw()
                senders.append(Sender(role, id, key))
        return list(dict.fromkeys(written + _distribute(folder, senders)))


def revoke(folder: str | Path, nodes: Iterable[tuple[str, str]]) -> list[Path]:
    """Revoke the key of each (role, id). Returns the files to hand to their nodes."""
    folder, nodes = Path(folder), set(nodes)
    if not (folder / REGISTER).exists():
        raise InputError(f"{folder} has no {REGISTER}. Name the site's folder of keys.")
    with _locked(folder):
        senders, now_ns = load_keys(folder).senders, time.time_ns()
        for role, id in sorted(nodes - {(sender.role, sender.id) for sender in senders}):
            raise InputError(f"{folder} has no key of {role} {id!r}. See `lvs keys list`.")
        changed = _distribute(
            folder,
            [
                replace(s, revoked_ns=s.revoked_ns or now_ns) if (s.role, s.id) in nodes else s
                for s in senders
            ],
        )
        for role, id in nodes:
            key_path(folder, role, id).unlink(missing_ok=True)
        return changed


def _distribute(folder: Path, senders: list[Sender]) -> list[Path]:
    """Save the register, and bring each valid node's list of senders up to date."""
    Keys(folder / REGISTER, "register", "", b"", tuple(senders)).save()
    known = {role: tuple(s for s in senders if s.role in LISTENS_TO[role]) for role in ROLES}
    changed, missing = [], []
    for node in senders:
        path = key_path(folder, node.role, node.id)
        if node.revoked_ns is not None or node.role == "rsu":
            continue
        if path.exists():
            if (keys := load_keys(path)).senders != known[node.role]:
                replace(keys, senders=known[node.role]).save()
                changed.append(path)
        elif node.role == "vehicle":
            Keys(path, node.role, node.id, node.key, known[node.role]).save()
            changed.append(path)
        else:
            missing.append(path)
    if missing:
        raise InputError(
            f"{missing[0]} is missing, so that center cannot learn of the change. Put the file "
            "back and run the command again, or revoke that center."
        )
    return changed


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for kind in ("register", *ROLES):
            remove_abandoned(folder, f"{kind}*")
        yield
