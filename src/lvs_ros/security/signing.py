"""Tags over field values: HMAC for the many claims, Ed25519 for everything else."""

import hmac
import json
import secrets
import struct
from collections import Counter

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lvs_ros.messages.claims import TAG_BYTES
from lvs_ros.messages.fields import Message, field_names, native, type_name
from lvs_ros.security.keys import Keys

CLAIM_TYPE = "PositionClaim"
SENDERS = {
    CLAIM_TYPE: "vehicle",
    "RssReport": "rsu",
    "Verifications": "center",
    "Attacks": "center",
    "SiteDescription": "center",
}
"""The role that may send each type. The field of that name holds the sender's id."""
CLAIM_NUMBERS = struct.Struct("<qq5dQQ")
"""A claim's fields before its tag. They stand in a serialised claim in just this way."""


class Signer:
    """Signs one node's messages. Make one per start of the node."""

    def __init__(self, keys: Keys | None) -> None:
        self._keys = keys
        self._private = Ed25519PrivateKey.from_private_bytes(keys.secret) if keys else None
        self._boot_id = secrets.randbits(63)
        self._sent: Counter[str] = Counter()

    def sign(self, message: Message) -> Message:
        """Fill in `center`, `boot_id`, `sequence` and `tag`, and return the same message."""
        kind = type_name(type(message))
        self._sent[kind] += 1
        message.boot_id, message.sequence = self._boot_id, self._sent[kind]
        if not (self._keys and self._private):
            return message
        if SENDERS[kind] == "center":
            message.center = self._keys.id
        if kind == CLAIM_TYPE:
            tag = claim_tag(self._keys.secret, claim_numbers(message), message.vehicle)
            message.tag = np.frombuffer(tag, np.uint8).copy()
        else:
            tag = self._private.sign(signed_bytes(message))
            message.tag = native(type(message), np.frombuffer(tag, np.uint8))
        return message


def claim_numbers(claim: Message) -> bytes:
    return CLAIM_NUMBERS.pack(*(getattr(claim, name) for name in field_names(claim.__class__)[:-2]))


def claim_tag(secret: bytes, numbers: bytes, vehicle: str) -> bytes:
    text = b"lvs_ros 1 PositionClaim\0" + numbers + vehicle.encode()
    return hmac.digest(secret, text, "sha256")[:TAG_BYTES]


def signed_bytes(message: Message) -> bytes:
    """The type's name and every field but the tag, each after its length.

    Serialised bytes would not do, because their padding is left uninitialised.
    """
    parts = [f"lvs_ros 1 {type_name(type(message))}\0".encode()]
    for name in field_names(message.__class__):
        if name != "tag":
            value = _value_bytes(getattr(message, name))
            parts += len(value).to_bytes(8, "little"), value
    return b"".join(parts)


def _value_bytes(value: Message) -> bytes:
    if isinstance(value, int):
        return b"%d" % value
    if isinstance(value, str):
        return value.encode()
    if not len(value):
        return b""
    if isinstance(value[0], str):
        return json.dumps(value).encode()
    return np.asarray(value).tobytes()
