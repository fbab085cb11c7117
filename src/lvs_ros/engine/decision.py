"""Turns the detectors' evidence into `verdict`, `attack` and `reason`."""

import numpy as np

from lvs_ros.detectors import Columns
from lvs_ros.engine.observations import Flags, Observations
from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING, UNKNOWN, VERIFIED
from lvs_ros.site import LocalFrame, Site


def decide(
    seen: Observations, evidence: Columns, site: Site, frame: LocalFrame, trained: bool
) -> tuple[Columns, Flags]:
    """The decision's columns, and which RSUs are jammed in each window."""
    nothing = np.full(len(seen), np.nan)
    lrt = evidence.get("lrt_verdict", np.full(len(seen), UNKNOWN, object))
    jammed = evidence.get("gdbn_attack", lrt) == JAMMING
    reason = np.select(
        [
            np.full(len(seen), not trained),
            seen.no_fix & ~seen.claimed,
            ~seen.claimed,
            ~seen.heard,
            lrt == REJECTED,
        ],
        ["no_model", "no_fix", "no_claim", "not_heard", "radio_mismatch"],
        "radio_match",
    )
    attack = np.select(
        [jammed, lrt == REJECTED, lrt == VERIFIED], [JAMMING, SPOOFING, NONE], UNKNOWN
    )
    latitude, longitude = frame.to_geodetic(seen.position_m)
    return {
        "verdict": lrt,
        "attack": attack.astype(object),
        "reason": reason.astype(object),
        "score": evidence.get("lrt_score", nothing),
        "threshold": nothing,
        "jammed_rsus": np.full(len(seen), "", object),
        "claimed_latitude": latitude,
        "claimed_longitude": longitude,
        "estimated_latitude": nothing,
        "estimated_longitude": nothing,
        "estimated_sigma_m": nothing,
        "estimated_var_east_m2": nothing,
        "estimated_var_north_m2": nothing,
        "estimated_cov_east_north_m2": nothing,
    }, np.zeros_like(seen.rsu_alive)
