from collections import Counter

import numpy as np

from lvs_ros.engine.quota import Quota
from lvs_ros.engine.traffic import CLAIM, make_rows


def claims(time_ns, vehicles):
    return make_rows(CLAIM, [time_ns] * len(vehicles), vehicle=np.array(vehicles, object))


def test_a_flood_is_bounded_and_starves_no_established_vehicle():
    quota, admitted = Quota("vehicle", window_ns=1000, budget=100), Counter()
    for batch in range(40):
        flood = [f"ghost{batch}-{number}" for number in range(200)] + ["loud"] * 200
        admitted.update(quota.admit(claims(batch, [*flood, "car"]), {"car", "loud"})["vehicle"])
    assert admitted["car"] == 40
    assert admitted["loud"] == 50
    assert admitted.total() == 100 + 50 + 40


def test_each_window_has_its_own_budget():
    quota = Quota("vehicle", window_ns=1000, budget=3)
    counts = [len(quota.admit(claims(time_ns, ["a", "b"]), ())) for time_ns in (0, 1, 2, 1000)]
    assert counts == [2, 1, 0, 2]
