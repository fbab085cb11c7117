"""Decides whether a message is from whom it says, and is new."""

import hmac
from collections import Counter, defaultdict
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from lvs_ros.errors import InputError
from lvs_ros.messages.claims import TAG_BYTES, claim_sender
from lvs_ros.messages.fields import Message, type_name
from lvs_ros.security.keys import Keys, Sender, load_keys
from lvs_ros.security.signing import (
    CLAIM_NUMBERS,
    CLAIM_TYPE,
    SENDERS,
    claim_numbers,
    claim_tag,
    signed_bytes,
)

REORDER = 1024
"""A message may be overtaken by fewer than this many of its sender's later ones."""
MAX_BOOTS = 8
"""Starts of one sender whose sequence numbers are remembered."""
_REORDER_MASK = (1 << REORDER) - 1
_TAG_AT = 4 + CLAIM_NUMBERS.size


@dataclass(slots=True)
class _Boot:
    """What has been seen from one start of a sender, as in IPsec's anti-replay window."""

    stale_ns: int
    """A stamp at or before this may have been accepted before, and forgotten."""
    latest_ns: int
    highest: int = 0
    seen: int = 0
    """Bit n is set if sequence number `highest - n` has been accepted."""

    def is_new(self, sequence: int) -> bool:
        behind = self.highest - sequence
        if behind < 0:
            self.highest = sequence
            self.seen = (self.seen << min(-behind, REORDER) | 1) & _REORDER_MASK
            return True
        if behind >= REORDER or self.seen >> behind & 1:
            return False
        self.seen |= 1 << behind
        return True


class Checker:
    """Checks messages in the order of their arrival. Only an authentic one changes its state.

    Args:
        started_ns: For a live node, its clock at the start. Earlier stamps are refused, since
            its previous run may have accepted them. None is for a recording, in which a key
            also counts until the time at which it was revoked.
    """

    def __init__(self, keys: Keys | None, started_ns: int | None = None) -> None:
        self.drops: Counter[str] = Counter()
        """Refusals by cause: malformed, unsigned, unknown_sender, bad_tag, revoked, stale and
        replayed."""
        self.stale_offsets_ns: dict[tuple[str, str], int] = {}
        """Stamp minus arrival, by (role, id), of senders whose last message was stale. One that
        stays here has a slow clock."""
        self._keys = keys
        self._live = started_ns is not None
        self._started_ns = started_ns or 0
        self._senders: dict[tuple[str, str], list[Sender]] = {}
        self._file_state: tuple[int, ...] = ()
        self._boots: defaultdict[tuple[str, str], dict[int, _Boot]] = defaultdict(dict)
        self._forgotten_ns: dict[tuple[str, str], int] = {}
        if keys:
            self._trust(keys)

    def refresh(self) -> str:
        """Read the key file again if it has changed. Returns what is wrong with it, if anything.

        The keys from before stay in force while the file is missing or damaged.
        """
        if self._keys is None:
            return ""
        try:
            status = self._keys.path.stat()
            state = status.st_ino, status.st_ctime_ns, status.st_size
            if state != self._file_state:
                self._trust(load_keys(self._keys.path))
                self._file_state = state
        except InputError as error:
            return str(error)
        except OSError as error:
            return f"{self._keys.path} cannot be read: {error.strerror}."
        return ""

    def _trust(self, keys: Keys) -> None:
        self._senders = {}
        for sender in reversed(keys.senders):
            self._senders.setdefault((sender.role, sender.id), []).append(sender)

    def accepts(self, message: Message, received_ns: int) -> bool:
        """Whether to use a message of any signed type."""
        if self._keys is None:
            return True
        kind = type_name(type(message))
        id = getattr(message, SENDERS[kind])
        signed = claim_numbers(message) if kind == CLAIM_TYPE else signed_bytes(message)
        return self._count(
            self._forgery(kind, id, signed, bytes(message.tag), received_ns)
            or self._replay(
                kind, id, message.boot_id, message.sequence, message.time_ns, received_ns
            )
        )

    def accepts_claim(self, raw: bytes, received_ns: int) -> bool:
        """`accepts` for a serialised claim, without the cost of making a message."""
        if self._keys is None:
            return True
        if (id := claim_sender(raw)) is None:
            return self._count("malformed")
        signed, tag = raw[4:_TAG_AT], raw[_TAG_AT : _TAG_AT + TAG_BYTES]
        numbers = CLAIM_NUMBERS.unpack(signed)
        return self._count(
            self._forgery(CLAIM_TYPE, id, signed, tag, received_ns)
            or self._replay(CLAIM_TYPE, id, numbers[-2], numbers[-1], numbers[0], received_ns)
        )

    def _count(self, fault: str) -> bool:
        if fault:
            self.drops[fault] += 1
        return not fault

    def _forgery(self, kind: str, id: str, signed: bytes, tag: bytes, received_ns: int) -> str:
        if not any(tag):
            return "unsigned"
        senders = self._senders.get((SENDERS[kind], id))
        if not senders:
            return "unknown_sender"
        for sender in senders:
            if _made_by(sender, signed, tag):
                end_ns = sender.revoked_ns
                return "revoked" if end_ns and (self._live or received_ns >= end_ns) else ""
        return "bad_tag"

    def _replay(
        self, kind: str, id: str, boot_id: int, sequence: int, time_ns: int, received_ns: int
    ) -> str:
        # Limits follow a clock that is set back, or it would lock everyone out.
        if received_ns < self._started_ns:
            self._started_ns = received_ns
        stream = kind, id
        boots = self._boots[stream]
        if (boot := boots.get(boot_id)) is None:
            stale_ns = max(self._started_ns - 1, self._forgotten_ns.get(stream, -1))
            boot = boots[boot_id] = _Boot(stale_ns, time_ns)
            if len(boots) > MAX_BOOTS:
                oldest = boots.pop(min(boots, key=lambda other: boots[other].latest_ns))
                self._forgotten_ns[stream] = min(max(stale_ns, oldest.latest_ns), received_ns)
        if received_ns < boot.stale_ns:
            boot.stale_ns = received_ns
        if time_ns <= boot.stale_ns:
            self.stale_offsets_ns[SENDERS[kind], id] = time_ns - received_ns
            return "stale"
        if not boot.is_new(sequence):
            return "replayed"
        if time_ns > boot.latest_ns:
            boot.latest_ns = time_ns
        if self.stale_offsets_ns:
            self.stale_offsets_ns.pop((SENDERS[kind], id), None)
        return ""


def _made_by(sender: Sender, signed: bytes, tag: bytes) -> bool:
    if sender.role == "vehicle":
        return hmac.compare_digest(tag, claim_tag(sender.key, signed, sender.id))
    try:
        Ed25519PublicKey.from_public_bytes(sender.key).verify(tag, signed)
    except InvalidSignature:
        return False
    return True
