"""Verdicts made to order, with the columns that the engine gives."""

import numpy as np

from lvs_ros.engine.engine import Engine
from lvs_ros.engine.traffic import CLAIM, RSS, Traffic, make_rows
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.messages import verdict_messages
from lvs_ros.site import Site

SITE = Site(
    origin={"latitude": 40.0, "longitude": -111.0},
    window_s=0.1,
    rsus=[
        {"id": "north", "latitude": 40.001, "longitude": -111.0, "height_m": 4},
        {"id": "east", "latitude": 40.0, "longitude": -110.999},
        {"id": "south", "latitude": 39.999, "longitude": -111.0},
    ],
)
_claim = make_rows(CLAIM, 10**18, vehicle="car", latitude=40.0, longitude=-111.0)
_ROW = next(Engine(SITE, None).run([Traffic(_claim, make_rows(RSS, []), 10**18)])).columns
_MEANINGS = {
    "verified": {"attack": "none", "reason": "radio_match"},
    "rejected": {"attack": "spoofing", "reason": "radio_mismatch"},
    "unknown": {"attack": "unknown", "reason": "not_heard"},
}


def window(time_ns, verdicts, jammed=(), absent=(), **columns):
    """One window of SITE, from a verdict per vehicle id. Other `columns` broadcast."""
    table = {name: np.repeat(values[:1], len(verdicts)) for name, values in _ROW.items()}
    words = list(verdicts.values())
    given = {name: [_MEANINGS[word][name] for word in words] for name in ("attack", "reason")}
    given |= {"time_ns": time_ns, "vehicle": list(verdicts), "verdict": words}
    for name, values in (given | columns).items():
        table[name][:] = values
    return Verdicts(
        np.array([time_ns]),
        ~np.isin([SITE.rsu_ids], absent),
        np.isin([SITE.rsu_ids], jammed),
        table,
    )


def signed(verdicts, signer):
    """One window's two ROS messages."""
    from lvs_ros.msg import Attacks, Verifications

    [pair] = verdict_messages(Verifications, Attacks, verdicts, SITE.window_ns, SITE.rsu_ids)
    return [signer.sign(message) for message in pair]
