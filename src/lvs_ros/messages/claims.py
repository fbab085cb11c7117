"""Claims to and from `PositionClaim`.

Claims are many, so batches go straight between rows and serialised bytes. The message has no
padding and ends in its only string, which makes everything before it one numpy record.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lvs_ros.engine.traffic import CLAIM, Rows, make_rows
from lvs_ros.messages.fields import Message

TAG_BYTES = 16
LITTLE_ENDIAN_CDR = b"\0\1"
_VALUES = ("latitude", "longitude", "speed_mps", "heading_deg", "accuracy_m")
HEAD = np.dtype(
    [
        ("encoding", "S4"),
        ("time_ns", "<i8"),
        ("fix_time_ns", "<i8"),
        *((name, "<f8") for name in _VALUES),
        ("boot_id", "<u8"),
        ("sequence", "<u8"),
        ("tag", f"V{TAG_BYTES}"),
        ("vehicle_size", "<u4"),  # with the closing NUL
    ]
)
_HEAD_BYTES = HEAD.itemsize


def claim_stamp_ns(raw: bytes) -> int:
    """`time_ns` of a serialised claim, which is its first field."""
    return int.from_bytes(raw[4:12], "little", signed=True)


def claim_message(kind: type, claim: np.void, fix_time_ns: int = 0) -> Message:
    """One row of `CLAIM` as an unsigned message."""
    return kind(
        time_ns=int(claim["time_ns"]),
        fix_time_ns=int(fix_time_ns),
        latitude_deg=float(claim["latitude"]),
        longitude_deg=float(claim["longitude"]),
        speed_mps=float(claim["speed_mps"]),
        heading_deg=float(claim["heading_deg"]),
        accuracy_m=float(claim["accuracy_m"]),
        boot_id=0,
        sequence=0,
        tag=np.zeros(TAG_BYTES, np.uint8),
        vehicle=str(claim["vehicle"]),
    )


def encode_claims(claims: Rows) -> list[bytes]:
    """Unsigned serialised messages, which a publisher and a bag take as they are."""
    names = [vehicle.encode() + b"\0" for vehicle in claims["vehicle"].tolist()]
    heads = np.zeros(len(claims), HEAD)
    heads["encoding"] = LITTLE_ENDIAN_CDR
    heads["vehicle_size"] = list(map(len, names))
    for name in ("time_ns", *_VALUES):
        heads[name] = claims[name]
    return list(map(bytes.__add__, heads.view(f"V{_HEAD_BYTES}").tolist(), names))


def decode_claims(raws: Sequence[bytes], received_ns: ArrayLike) -> tuple[Rows, int]:
    """Serialised messages as rows, and how many were malformed and left out."""
    tails = [raw[_HEAD_BYTES - 4 :] if raw[:2] == LITTLE_ENDIAN_CDR else b"" for raw in raws]
    names = {tail: _cdr_string(tail) for tail in set(tails)}
    vehicles = list(map(names.__getitem__, tails))
    arrival_ns = np.broadcast_to(np.asarray(received_ns, np.int64), len(raws))
    whole = [number for number, vehicle in enumerate(vehicles) if vehicle is not None]
    heads = np.frombuffer(b"".join([raws[number][:_HEAD_BYTES] for number in whole]), HEAD)
    rows = make_rows(
        CLAIM,
        heads["time_ns"],
        received_ns=arrival_ns[whole],
        vehicle=np.array(vehicles, object)[whole],
        **{name: heads[name] for name in _VALUES},
    )
    return rows, len(raws) - len(whole)


def claim_sender(raw: bytes) -> str | None:
    """The vehicle of a serialised claim, or None if the claim is malformed."""
    return _cdr_string(raw[_HEAD_BYTES - 4 :]) if raw[:2] == LITTLE_ENDIAN_CDR else None


def _cdr_string(data: bytes) -> str | None:
    end = 3 + int.from_bytes(data[:4], "little")
    if data.find(0, 4) != end:
        return None
    try:
        return data[4:end].decode()
    except UnicodeDecodeError:
        return None
