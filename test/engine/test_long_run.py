"""A center runs for weeks, and must forget the vehicles that have left."""

import gc
import sys
import tracemalloc
from collections import Counter

import numpy as np
from course_support import course_model, honest_laps
from lab_support import SECOND, START

from lvs_ros import detectors
from lvs_ros.engine import roster
from lvs_ros.engine.engine import Engine
from lvs_ros.engine.traffic import Traffic

SHIFT_NS, SHIFTS_PER_DAY = 4 * 3600 * SECOND, 6
VISITS_PER_SHIFT = 20
VEHICLES_PER_DAY = 2 * VISITS_PER_SHIFT * SHIFTS_PER_DAY
FLAT_BYTES = 4 * 6 * VEHICLES_PER_DAY
"""Four bytes for each vehicle after the first day: half a pointer."""


def shift(number, visit):
    """Every twelve minutes, the two cars of `visit` come back under ids never seen before."""
    tables = []
    for rows in (visit.claims, visit.rss):
        turn = np.arange(VISITS_PER_SHIFT).repeat(len(rows))
        rows = np.tile(rows, VISITS_PER_SHIFT)
        for field in ("time_ns", "received_ns"):
            rows[field] += number * SHIFT_NS + turn * (SHIFT_NS // VISITS_PER_SHIFT)
        rows["vehicle"] += np.array([f"-{number}-{t}" for t in range(VISITS_PER_SHIFT)], object)[
            turn
        ]
        tables.append(rows)
    return Traffic(*tables, START + (number + 1) * SHIFT_NS)


def run(days, first_day=0):
    """The bytes in use at the end of each day, and how often each column held a number."""
    visit = honest_laps(seconds=3, seed=1)
    model = course_model()
    assert set(model.parameters) == set(detectors.available())
    engine = Engine(visit.site, model)
    engine.warm_up()
    used_bytes, scored = [], Counter()
    tracemalloc.start()
    try:
        for number in range(first_day * SHIFTS_PER_DAY, (first_day + days) * SHIFTS_PER_DAY):
            verdicts = engine.step(shift(number, visit))
            for column in ("score", "lrt_score", "ml_score", "gdbn_gps_abnormality"):
                scored[column] += len(set(verdicts["vehicle"][np.isfinite(verdicts[column])]))
            if (number + 1) % SHIFTS_PER_DAY == 0:
                sys._clear_type_cache()  # It keeps a few thousand names that numba looks up.
                gc.collect()
                used_bytes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert not engine.drops
    return np.array(used_bytes), scored


def test_a_week_of_changing_vehicles_needs_the_memory_of_one_day():
    used_bytes, scored = run(days=7)
    if (used_bytes - used_bytes[0]).max() >= FLAT_BYTES:
        # tracemalloc also counts threads that other tests left. A leak shows in every week.
        used_bytes, scored = run(days=7, first_day=7)
    assert set(scored.values()) == {7 * VEHICLES_PER_DAY}
    assert (used_bytes - used_bytes[0]).max() < FLAT_BYTES


def test_an_engine_that_never_forgets_is_noticed(monkeypatch):
    monkeypatch.setattr(roster, "FORGET_S", 1e9)
    used_bytes, _ = run(days=2)
    assert used_bytes[1] - used_bytes[0] > FLAT_BYTES
