"""Faults that are not attacks. The truth keeps its labels, so any alarm they cause is false."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from lvs_ros.engine.observations import Flags, Floats
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks.base import Attack, VehicleAttack, amplified, start_of


class GpsOutage(VehicleAttack):
    """The receiver has no fix."""

    kind: Literal["gps_outage"] = "gps_outage"
    silent: bool = Field(False, description="Send nothing, in place of claims that say so.")

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        blind, _, _ = self.select(recording, rng)
        claims = recording.claims.copy()
        for field in ("latitude", "longitude", "speed_mps", "heading_deg", "accuracy_m"):
            claims[field][blind] = np.nan
        return replace(recording, claims=claims[~blind] if self.silent else claims)


class PowerChange(VehicleAttack):
    """An honest vehicle with a weak or strong transmitter."""

    kind: Literal["power_change"] = "power_change"
    power_db: float = Field(-6.0, ge=-60, le=60, description="Change of transmit power.")

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        _, readings, _ = self.select(recording, rng)
        return replace(recording, rss=amplified(recording.rss, readings, self.power_db))


class RsuFault(Attack):
    """Something wrong with one receiver."""

    rsu: str | None = Field(None, description="The RSU's id; else the site's first.")

    def select(self, recording: Recording) -> Flags:
        """Which readings are affected."""
        ids, rss = recording.site.rsu_ids, recording.rss
        if self.rsu is not None and self.rsu not in ids:
            raise InputError(
                f"{self.kind} names the RSU {self.rsu!r}. Use one of {', '.join(ids)}."
            )
        during = self.under_way(rss["time_ns"], start_of(recording))
        return self.require(during & (rss["rsu"] == (self.rsu or ids[0])))


class DeadRsu(RsuFault):
    """The RSU reports nothing at all."""

    kind: Literal["dead_rsu"] = "dead_rsu"

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        return replace(recording, rss=recording.rss[~self.select(recording)])


class StuckRsu(RsuFault):
    """The RSU reports one value for every vehicle."""

    kind: Literal["stuck_rsu"] = "stuck_rsu"
    rss_dbm: float | None = Field(
        None, gt=-200, lt=0, description="The stuck value; else its first."
    )

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        rss = recording.rss.copy()
        stuck = self.require(self.select(recording) & pd.notna(rss["rss_dbm"]))
        rss["rss_dbm"][stuck] = self.rss_dbm or rss["rss_dbm"][stuck][0]
        return replace(recording, rss=rss)


class GainStep(RsuFault):
    """The RSU's readings are off by a constant, as after a knock to its antenna."""

    kind: Literal["gain_step"] = "gain_step"
    gain_db: float = Field(6.0, ge=-60, le=60, description="The error of `gain_step`.")

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        wrong = self.select(recording)
        return replace(recording, rss=amplified(recording.rss, wrong, self.gain_db))


class GainDrift(RsuFault):
    """The RSU's error grows steadily from zero."""

    kind: Literal["gain_drift"] = "gain_drift"
    db_per_hour: float = Field(6.0, ge=-1e4, le=1e4, description="The slope of `gain_drift`.")

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        wrong = self.select(recording)
        since_s: Floats = (recording.rss["time_ns"][wrong] - start_of(recording)) / 1e9
        gain_db = (self.db_per_hour * (since_s - self.start_s) / 3600).round(2)
        return replace(recording, rss=amplified(recording.rss, wrong, gain_db))
