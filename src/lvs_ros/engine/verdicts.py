"""What the engine returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lvs_ros.engine.observations import Flags, Ints

VERIFIED, REJECTED, UNKNOWN = "verified", "rejected", "unknown"
NONE, SPOOFING, JAMMING = "none", "spoofing", "jamming"


@dataclass(frozen=True)
class Verdicts:
    """W closed windows, with one row per vehicle per window, ordered by time and then by id."""

    window_time_ns: Ints
    """(W,) The start of each window, also of those without a vehicle."""
    rsu_alive: Flags
    """(W, R) In the order of `Engine.site.rsus`."""
    rsu_jammed: Flags
    """(W, R)"""
    columns: dict[str, np.ndarray]
    """Each of shape (N,): `time_ns`, then the columns of `verdicts.csv` after `time`. Text is in
    object arrays, and an empty number is NaN. `pandas.DataFrame(columns)` makes a table."""

    def __len__(self) -> int:
        return len(self.columns["time_ns"])

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    @staticmethod
    def join(parts: Sequence["Verdicts"]) -> "Verdicts":
        return Verdicts(
            np.concatenate([part.window_time_ns for part in parts]),
            np.concatenate([part.rsu_alive for part in parts]),
            np.concatenate([part.rsu_jammed for part in parts]),
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0].columns},
        )


@dataclass(frozen=True)
class Finding:
    """Something about the site's health that an operator should know."""

    subject: str
    """An RSU's id, or "model"."""
    code: Literal["rsu_stuck", "rsu_gain", "rsu_inconsistent", "retrain"]
    message: str
