"""Jammers of the Wi-Fi link: they raise the noise floor, and destroy frames and their claims."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit

from lvs_ros.engine.observations import Flags, Floats
from lvs_ros.engine.traffic import Rows
from lvs_ros.engine.verdicts import JAMMING, NONE
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks.base import Attack, cells, start_of

ASSUMED_NOISE_DBM = -99.0
"""The noise floor of an RSU that reports none."""
DELIVERY_WIDTH_DB = 1.5
"""Scale of the logistic curve of delivery against signal-to-noise ratio."""


class Jammer(Attack):
    """A transmitter of noise at a fixed place."""

    kind: Literal["jammer"] = "jammer"
    mode: Literal["constant", "periodic", "reactive"] = Field(
        "constant", description="`reactive` sends only during frames, so the noise floor stays."
    )
    east_m: float = Field(0.0, ge=-1e6, le=1e6, description="Metres east of the site's origin.")
    north_m: float = Field(0.0, ge=-1e6, le=1e6, description="Metres north of it.")
    power_dbm: float = Field(20.0, ge=-100, le=100, description="Transmit power in the channel.")
    period_s: float = Field(2.0, ge=0.001, le=1e6, description="Cycle of a `periodic` jammer.")
    duty: float | None = Field(
        None, gt=0, le=1, description="Share of time (`periodic`: 0.5) or frames (1) that it jams."
    )
    loss_at_1m_db: float = Field(45.0, ge=0, le=200, description="Path loss from the jammer.")
    path_loss_exponent: float = Field(2.5, ge=1, le=8, description="Of the same path.")
    needed_snr_db: float = Field(4.0, ge=-30, le=60, description="Where half of all frames arrive.")
    blocks_claims: bool = Field(
        True, description="Claims share the channel: a vehicle that no RSU hears loses them."
    )

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        site, zero_ns = recording.site, start_of(recording)
        rsu = pd.Index(site.rsu_ids, dtype=object).get_indexer(
            pd.Index(recording.rss["rsu"], dtype=object)
        )
        during = self.require(self.under_way(recording.rss["time_ns"], zero_ns) & (rsu >= 0))
        noise = pd.Series(recording.rss["noise_dbm"]).groupby(rsu)
        floor_dbm = noise.median().reindex(rsu[during]).fillna(ASSUMED_NOISE_DBM).to_numpy()
        measures_noise = (noise.max() > noise.min()).reindex(rsu[during]).to_numpy()

        rows = recording.rss[during]
        range_m = np.linalg.norm(site.rsu_positions_m() - [self.east_m, self.north_m, 0], axis=1)
        loss_db = self.loss_at_1m_db + 10 * self.path_loss_exponent * np.log10(range_m.clip(1))
        jam_dbm = (self.power_dbm - loss_db)[rsu[during]]
        share = self._share_jammed(rows, zero_ns, recording.site.window_ns)
        if self.mode != "reactive":
            raised = _power_sum(rows["noise_dbm"], jam_dbm, share)
            raised = np.minimum(raised + rng.normal(0, 0.5, len(rows)) * share, -1).round(1)
            rows["noise_dbm"] = np.where(measures_noise & (share > 0), raised, rows["noise_dbm"])
            busy = share * expit((jam_dbm - floor_dbm - 20) / DELIVERY_WIDTH_DB)
            rows["channel_busy"] += busy * (1 - rows["channel_busy"])

        # These frames already survived the floor, so only the further loss applies to them.
        heard = np.isfinite(rows["rss_dbm"])
        margin_db = np.nan_to_num(rows["rss_dbm"]) - self.needed_snr_db
        jammed, clear = (
            expit((margin_db - level) / DELIVERY_WIDTH_DB)
            for level in (_power_sum(floor_dbm, jam_dbm, 1.0), floor_dbm)
        )
        frames = np.where(heard, np.fmax(rows["frames"], 1).clip(1, 1e9), 0).astype(np.int64)
        lost = rng.binomial(frames, (share * (1 - jammed / clear)).clip(0, 1))
        rows["frames"] -= lost
        rows["frames_lost"] += lost
        silenced = heard & (lost == frames)
        rows["rss_dbm"][silenced] = np.nan

        claims = recording.claims
        if self.blocks_claims:
            hit, through = (cells(rows[k], site.window_ns) for k in (silenced, heard & ~silenced))
            sent = cells(claims, site.window_ns)
            claims = claims[~sent.isin(hit) | sent.isin(through)]
        # An RSU that does not count lost frames still says that it is alive.
        nameless: Flags = silenced & np.isnan(rows["frames_lost"])
        rows["vehicle"][nameless], rows["frames"][nameless] = "", np.nan
        rss, truth = recording.rss.copy(), recording.truth.copy()
        rss[during] = rows
        labelled = self.under_way(truth["time_ns"], zero_ns) & (truth["attack"] == NONE)
        truth["attack"][labelled] = JAMMING
        return replace(recording, claims=claims, rss=rss, truth=truth)

    def _share_jammed(self, rows: Rows, zero_ns: int, window_ns: int) -> Floats:
        """The share of each reading's window, or of its frames, in which the jammer sends."""
        if self.mode != "periodic":
            return np.full(len(rows), self.duty or 1.0)
        on_s = (self.duty or 0.5) * self.period_s

        def sent_s(time_s: Floats) -> Floats:
            cycles, phase_s = np.divmod(time_s - self.start_s, self.period_s)
            return cycles * on_s + np.minimum(phase_s, on_s)

        opened_s = (rows["time_ns"] - zero_ns) // window_ns * window_ns / 1e9
        share = (sent_s(opened_s + window_ns / 1e9) - sent_s(opened_s)) / (window_ns / 1e9)
        return share.round(6).clip(0, 1)


def _power_sum(level_dbm: Floats, added_dbm: Floats, share: float | Floats) -> Floats:
    return 10 * np.log10(10 ** (level_dbm / 10) + share * 10 ** (added_dbm / 10))
