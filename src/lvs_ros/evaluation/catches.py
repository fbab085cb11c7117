"""One run's verdicts beside its truth, attack by attack."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING

RECOVERY_S = 5.0
"""An alarm this soon after an attack on the same vehicle is its tail, not a false alarm."""


@dataclass(frozen=True)
class Catch:
    attack: str
    vehicles: tuple[str, ...]
    start_ns: int
    end_ns: int
    caught_ns: int | None
    """The first window with the right alarm, if any."""


@dataclass(frozen=True)
class Catches:
    attacks: list[Catch]
    honest_windows: int
    false_alarms: int
    tail_alarms: int


def compare(verdicts: pd.DataFrame, truth: pd.DataFrame, window_ns: int) -> Catches:
    """Spoofing counts per vehicle, and jamming once for all whom it hits.

    Rows follow the truth, so that an attack during which no verdict came is missed, not lost.
    """
    truth = truth.assign(time_ns=truth["time_ns"] // window_ns * window_ns, true=truth["attack"])
    keys = ["vehicle", "time_ns"]
    rows = truth[[*keys, "true"]].merge(verdicts, "left", keys).sort_values("time_ns")
    said = {SPOOFING: rows["verdict"] == REJECTED, JAMMING: rows["attack"] == JAMMING}
    attacks = []
    for kind, alarm in said.items():
        hit = rows.assign(alarm=alarm, whom=rows["vehicle"] if kind == SPOOFING else "")
        for _, own in hit[hit["true"] == kind].groupby("whom"):
            new = own["time_ns"].diff() > RECOVERY_S * 1e9 + window_ns
            for _, spell in own.groupby(new.cumsum()):
                times_ns = spell["time_ns"].tolist()
                caught_ns = next(iter(spell["time_ns"][spell["alarm"]].tolist()), None)
                vehicles = tuple(sorted(set(spell["vehicle"])))
                attacks.append(
                    Catch(kind, vehicles, times_ns[0], times_ns[-1] + window_ns, caught_ns)
                )
    attacked_ns = rows["time_ns"].where(rows["true"] != NONE).groupby(rows["vehicle"]).ffill()
    tail = rows["time_ns"] - attacked_ns <= RECOVERY_S * 1e9
    honest = (rows["true"] == NONE) & rows["verdict"].notna()
    alarmed = honest & (said[SPOOFING] | said[JAMMING] | (rows["attack"] == SPOOFING))
    return Catches(
        sorted(attacks, key=lambda catch: catch.start_ns),
        *(int(np.sum(flags)) for flags in (honest, alarmed & ~tail, alarmed & tail)),
    )
