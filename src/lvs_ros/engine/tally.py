"""Counts each vehicle's verdicts, for the summary at the end of a run."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from lvs_ros.engine.verdicts import JAMMING, REJECTED, Verdicts


@dataclass
class VehicleTally:
    verdicts: Counter[str] = field(default_factory=Counter)
    """Over the windows with a claim."""
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By verdict and reason, over the same windows."""
    jammed: int = 0
    """Windows, with or without a claim."""

    @property
    def main_reason(self) -> str:
        """The usual reason for rejection if there was any, and else the usual reason."""
        ranked = sorted(self.reasons, key=lambda key: (key[0] == REJECTED, self.reasons[key]))
        return ranked[-1][1] if ranked else "no_claim"


def add_to_tally(tally: dict[str, VehicleTally], verdicts: Verdicts) -> None:
    columns = [verdicts[name].tolist() for name in ("vehicle", "verdict", "reason", "attack")]
    claimed = np.isfinite(verdicts["claimed_latitude"]).tolist()
    for (vehicle, verdict, reason, attack, claim), n in Counter(
        zip(*columns, claimed, strict=True)
    ).items():
        own = tally.setdefault(vehicle, VehicleTally())
        own.jammed += n * (attack == JAMMING)
        if claim:
            own.verdicts[verdict] += n
            own.reasons[verdict, reason] += n
