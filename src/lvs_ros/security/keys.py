"""Key files. Each holds one node's own secret, and what it needs to check those it listens to."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from lvs_ros.errors import InputError
from lvs_ros.outputs import replacing

FORMAT_VERSION = 1
KEY_BYTES = 32
MAX_FILE_BYTES = 2**25
ROLES = ("rsu", "vehicle", "center")
REGISTER = "register.key"
"""The file in a folder of keys that can check every sender, and holds no secret of its own."""


@dataclass(frozen=True)
class Sender:
    """One key that was issued, as a receiver knows it."""

    role: str
    id: str
    key: bytes = field(repr=False)
    """An Ed25519 public key, or a vehicle's HMAC secret."""
    revoked_ns: int | None = None


@dataclass(frozen=True)
class Keys:
    """The content of one key file."""

    path: Path
    role: str
    id: str
    secret: bytes = field(repr=False)
    senders: tuple[Sender, ...] = field(repr=False)

    def save(self) -> None:
        senders = [vars(sender) | {"key": sender.key.hex()} for sender in self.senders]
        content = {"role": self.role, "id": self.id, "secret": self.secret.hex()}
        with replacing(self.path, tidy=False) as draft:
            draft.touch(0o600)
            draft.write_text(
                json.dumps({"format_version": FORMAT_VERSION, **content, "senders": senders}) + "\n"
            )


def key_path(folder: Path, role: str, id: str) -> Path:
    return folder / f"{role}-{quote(id, safe='')}.key"


def load_keys(path: str | Path) -> Keys:
    """Read a key file, or the register of a folder of keys."""
    path = Path(path).expanduser()
    path = path / REGISTER if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist. Make keys with `lvs keys issue`.")
    with path.open("rb") as file:
        mode = os.fstat(file.fileno()).st_mode
        text = file.read(MAX_FILE_BYTES)
    try:
        content = json.loads(text)
        if content["format_version"] != FORMAT_VERSION:
            raise ValueError
        senders = tuple(
            Sender(
                str(sender["role"]),
                str(sender["id"]),
                _key(sender["key"]),
                None if sender["revoked_ns"] is None else int(sender["revoked_ns"]),
            )
            for sender in content["senders"]
        )
        role = str(content["role"])
        secret = _key(content["secret"]) if role in ROLES else b""
        keys = Keys(path, role, str(content["id"]), secret, senders)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        # Without its cause, which may quote a secret.
        raise InputError(
            f"{path} is not a whole key file of format {FORMAT_VERSION}. Copy it again from the "
            "folder that `lvs keys issue` wrote."
        ) from None
    if mode & 0o077:
        raise InputError(f"{path} is open to other users. Close it: chmod 600 {path}")
    return keys


def _key(text: str) -> bytes:
    if len(key := bytes.fromhex(text)) != KEY_BYTES:
        raise ValueError
    return key


def node_keys(path: str | Path, role: str, id: str | None, accept_unsigned: bool) -> Keys | None:
    """A node's own keys, or None if `path` is empty and unsigned traffic is accepted.

    Args:
        path: The node's key file, or a folder that holds it.
        role: One of `ROLES`. A gate has its vehicle's key.
        id: The node's id; None accepts whichever the key has.

    Raises:
        InputError: The node must not start.
    """
    if not path:
        if accept_unsigned:
            return None
        raise InputError(
            "Refusing to start without keys: anyone on the network could send false reports, "
            "claims or verdicts. Make keys with `lvs keys issue --site site.yaml` and set the "
            "parameter keys, or set accept_unsigned:=true to run without them."
        )
    path = Path(path).expanduser()
    if path.is_dir():
        found = [key_path(path, role, id)] if id else sorted(path.glob(f"{role}-*.key"))
        if len(found) != 1:
            raise InputError(f"{path} holds {len(found)} {role} keys. Name this node's key file.")
        path = found[0]
    keys = load_keys(path)
    if keys.role != role or (id and keys.id != id):
        wanted = f"{role} {id!r}" if id else f"a {role}"
        raise InputError(f"{path} is the key of {keys.role} {keys.id!r}, not of {wanted}.")
    return keys
