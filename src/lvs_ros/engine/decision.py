"""Turns the default detector's evidence into `verdict`, `attack` and `reason`.

The evidence, per row unless said otherwise, and NaN before a vehicle's first look:

- `rsu_jammed`: (W, R).
- `score`, `threshold`: the claim is false when the score is above the threshold. A claim with no
  evidence either way has even odds, and is given the score 0.
- `jumped`: the claims have just moved faster than a vehicle can.
- `far_odds`: log odds of a lie of r metres or more.
- `support`: the probability, from the radio alone, that the vehicle is within r of its claim.
- `evidence_age_s`, `rsus_used`: how old the latest look with a claim is, and how many heard it.
- `blind`: at the claimed place the site cannot tell a lie of r metres.
- `estimate_m`, `estimate_covariance_m2`: the radio's own position; east, north and cross terms.
"""

import numpy as np

from lvs_ros.detectors import Columns
from lvs_ros.engine.observations import Flags, Observations
from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING, UNKNOWN, VERIFIED
from lvs_ros.site import LocalFrame, Site

VERIFIED_ODDS = -3.5
"""A claim is verified when the odds of a lie, divided by `support`, are below about 1 to 30."""
MIN_SUPPORT = 0.1
"""And the radio, ignoring the claims, must find the claimed place at least this probable."""
MIN_RSUS = 3
"""With the transmit power unknown, fewer cannot place a vehicle."""
FRESH_S = 3.0
"""Radio evidence older than this decides nothing."""
_ATTACKS = np.array([UNKNOWN, NONE, JAMMING, SPOOFING], object)


def decide(
    seen: Observations, evidence: Columns, site: Site, frame: LocalFrame
) -> tuple[Columns, Flags]:
    """The decision's columns, and which RSUs are jammed in each window."""
    trained = "score" in evidence
    evidence = evidence if trained else _no_evidence(seen)
    claimed, jammed = seen.claimed, evidence["rsu_jammed"]
    jamming = np.asarray(jammed.any(axis=1))[seen.window]
    fresh = evidence["evidence_age_s"] <= FRESH_S
    # Jamming never clears a rejection, although it silences the radio and perhaps the claims.
    missed = ~seen.heard & (seen.frames_lost > 0).any(axis=1)  # jamming may be about to be found
    false = (evidence["score"] > evidence["threshold"]) & (jamming | (fresh & (claimed | missed)))
    support = evidence["support"]
    doubt = evidence["far_odds"] - np.log(np.maximum(support, MIN_SUPPORT))
    rules = (  # the first that holds decides
        (np.full(len(seen), not trained), UNKNOWN, "no_model"),
        (evidence["jumped"] & claimed, REJECTED, "position_jump"),
        (false & (evidence["far_odds"] > evidence["threshold"]), REJECTED, "radio_mismatch"),
        (false, REJECTED, "radio_offset"),
        (seen.no_fix & ~claimed, UNKNOWN, "no_fix"),
        (jamming & ~(claimed & fresh & seen.heard), UNKNOWN, "jammed"),
        (~claimed, UNKNOWN, "no_claim"),
        (~(fresh & seen.heard), UNKNOWN, "not_heard"),
        (evidence["rsus_used"] < MIN_RSUS, UNKNOWN, "too_few_rsus"),
        (seen.accuracy_m > site.min_spoof_distance_m, UNKNOWN, "poor_accuracy"),
        (evidence["blind"], UNKNOWN, "blind_spot"),
        ((doubt < VERIFIED_ODDS) & (support > MIN_SUPPORT), VERIFIED, "radio_match"),
        (np.ones(len(seen), bool), UNKNOWN, "undecided"),
    )
    holds, verdicts, reasons = zip(*rules, strict=True)
    rule = np.argmax(holds, axis=0)
    verdict = np.array(verdicts, object)[rule]
    attack = np.maximum.reduce(
        [verdict == VERIFIED, 2 * jamming, 3 * (claimed & (verdict == REJECTED))]
    )

    jammed_rsus = np.full(len(jammed), "", object)
    for window in np.flatnonzero(jammed.any(axis=1)):
        jammed_rsus[window] = " ".join(site.rsus[rsu].id for rsu in np.flatnonzero(jammed[window]))
    latitude, longitude = frame.to_geodetic(np.stack([seen.position_m, evidence["estimate_m"]]))
    var_east, var_north, cov = evidence["estimate_covariance_m2"].T
    return {
        "verdict": verdict,
        "attack": _ATTACKS[attack],
        "reason": np.array(reasons, object)[rule],
        "score": np.where(claimed & trained, np.nan_to_num(evidence["score"]), np.nan),
        "threshold": evidence["threshold"],
        "jammed_rsus": jammed_rsus[seen.window],
        "claimed_latitude": latitude[0],
        "claimed_longitude": longitude[0],
        "estimated_latitude": latitude[1],
        "estimated_longitude": longitude[1],
        "estimated_sigma_m": np.sqrt((var_east + var_north) / 2),
        "estimated_var_east_m2": var_east,
        "estimated_var_north_m2": var_north,
        "estimated_cov_east_north_m2": cov,
    }, jammed


def _no_evidence(seen: Observations) -> Columns:
    numbers = ("score", "threshold", "far_odds", "support", "evidence_age_s", "rsus_used")
    return {
        **dict.fromkeys(numbers, np.full(len(seen), np.nan)),
        **dict.fromkeys(("jumped", "blind"), np.zeros(len(seen), bool)),
        "rsu_jammed": np.zeros_like(seen.rsu_alive),
        "estimate_m": np.full((len(seen), 2), np.nan),
        "estimate_covariance_m2": np.full((len(seen), 3), np.nan),
    }
