"""`Verdicts` to and from `Verifications` and `Attacks`."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from lvs_ros.engine.verdicts import UNKNOWN, Verdicts
from lvs_ros.messages.fields import Message, build, field_names

_NOT_COLUMNS = {
    *("center", "time_ns", "window_ns", "boot_id", "sequence", "tag"),
    *("number_names", "numbers", "text_names", "texts", "rsu", "rsu_alive", "rsu_jammed"),
}
_TEXT_ENDINGS = ("vehicle", "verdict", "attack", "reason", "rsus")


def verdict_messages(
    verifications: type,
    attacks: type,
    verdicts: Verdicts,
    window_ns: int,
    rsu_ids: Sequence[str],
) -> Iterator[tuple[Message, Message]]:
    """One unsigned message of each of the two classes per window. Signing fills in `center`."""
    named = {"time_ns", *_columns(verifications), *_columns(attacks)}
    others = [name for name in verdicts.columns if name not in named]
    texts = [name for name in others if verdicts[name].dtype.kind in "OU"]
    numbers = [name for name in others if name not in texts]
    starts, stops = (
        np.searchsorted(verdicts["time_ns"], verdicts.window_time_ns, side).tolist()
        for side in ("left", "right")
    )
    for window, time_ns in enumerate(verdicts.window_time_ns.tolist()):
        rows = {name: v[starts[window] : stops[window]] for name, v in verdicts.columns.items()}
        common = {"center": "", "time_ns": time_ns, "window_ns": window_ns}
        yield (
            build(
                verifications,
                **common,
                **_named_fields(verifications, rows),
                number_names=numbers,
                numbers=np.array([rows[name] for name in numbers], float).ravel(),
                text_names=texts,
                texts=[text for name in texts for text in rows[name].tolist()],
            ),
            build(
                attacks,
                **common,
                **_named_fields(attacks, rows),
                rsu=list(rsu_ids),
                rsu_alive=verdicts.rsu_alive[window],
                rsu_jammed=verdicts.rsu_jammed[window],
            ),
        )


def verdict_columns(*window: Message) -> dict[str, np.ndarray]:
    """The columns, as in `Verdicts.columns`, that one window's messages carry between them.

    Raises:
        ValueError: The arrays are not parallel.
    """
    count = len(window[0].vehicle)
    columns = {"time_ns": np.full(count, window[0].time_ns, np.int64)}
    for message in window:
        for column, field in _columns(message.__class__).items():
            dtype = object if column.endswith(_TEXT_ENDINGS) else float
            columns[column] = np.array(getattr(message, field), dtype).reshape(count)
        if hasattr(message, "numbers"):
            for names, values in (
                (message.number_names, np.array(message.numbers, float)),
                (message.text_names, np.array(message.texts, object)),
            ):
                columns.update(zip(names, values.reshape(len(names), count), strict=True))
    return columns


@cache
def _columns(kind: type) -> dict[str, str]:
    """The field of each column that has one of its own."""
    return {f.removesuffix("_deg"): f for f in field_names(kind) if f not in _NOT_COLUMNS}


def _named_fields(kind: type, rows: dict[str, np.ndarray]) -> dict[str, Any]:
    count = len(rows["time_ns"])
    fields: dict[str, Any] = {}
    for column, field in _columns(kind).items():
        if column.endswith(_TEXT_ENDINGS):
            fields[field] = rows.get(column, [UNKNOWN] * count)
        else:
            fields[field] = rows[column].astype(float) if column in rows else np.full(count, np.nan)
    return fields
