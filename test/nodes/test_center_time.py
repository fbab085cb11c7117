"""A step of the system clock, as the live center hands it to its engine."""

import numpy as np
import pytest
from center_support import LIAR, jumping

from lvs_ros import api
from lvs_ros.engine.traffic import Traffic
from lvs_ros.nodes.center_time import EngineTime

RECORDING = jumping(duration_s=12, start_s=4)


@pytest.mark.parametrize("step_s", [-86_400, -5, -0.33, 0.33, 86_400])
def test_a_rejection_outlasts_a_step_and_nobody_else_is_blamed(lab, step_s):
    site, step_ns = RECORDING.site, round(step_s * 1e9)
    engine, clock = api.Engine(site, api.Model.load(lab.model)), EngineTime(site)
    at_ns = RECORDING.claims["time_ns"].min() + 8 * 10**9
    tables = RECORDING.claims, RECORDING.rss
    engine.step(clock.inward(Traffic(*(rows[rows["time_ns"] < at_ns] for rows in tables), at_ns)))

    clock.bridge(step_ns)
    engine.step(clock.inward(Traffic(*(rows[:0] for rows in tables), at_ns + step_ns)))
    claims, rss = (rows[rows["time_ns"] >= at_ns] for rows in tables)
    for rows in (claims, rss):
        rows["received_ns"] = rows["time_ns"] = rows["time_ns"] + step_ns
    after = clock.outward(engine.step(clock.inward(Traffic(claims, rss, at_ns + step_ns + 10**10))))

    assert not engine.drops
    claimed = np.isfinite(after["claimed_latitude"])
    windows_ns = set(claims["time_ns"] // site.window_ns * site.window_ns)
    assert set(after["time_ns"][claimed]) == windows_ns <= set(after.window_time_ns)
    assert after["verdict"][claimed & (after["vehicle"] == LIAR)][0] == "rejected"
    assert set(after["vehicle"][after["verdict"] == "rejected"]) == {LIAR}
    assert not after.rsu_jammed.any()
