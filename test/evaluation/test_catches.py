import pandas as pd

from lvs_ros.evaluation.catches import Catch, compare

SECOND = 10**9


def test_catches_misses_tails_and_false_alarms():
    truth = pd.DataFrame(
        [(t * SECOND + 5, v, "none") for t in range(40) for v in "ab"],
        columns=["time_ns", "vehicle", "attack"],
    )
    second = truth["time_ns"] // SECOND
    truth.loc[second.between(2, 5) & (truth["vehicle"] == "a"), "attack"] = "spoofing"
    truth.loc[second.between(30, 32), "attack"] = "jamming"
    verdicts = truth.assign(time_ns=second * SECOND, verdict="verified", attack="none")
    verdicts.loc[second.isin([4, 5, 6, 7, 20]) & (truth["vehicle"] == "a"), "verdict"] = "rejected"

    found = compare(verdicts[~second.between(30, 33)], truth, SECOND)

    assert found.attacks == [
        Catch("spoofing", ("a",), 2 * SECOND, 6 * SECOND, 4 * SECOND),
        Catch("jamming", ("a", "b"), 30 * SECOND, 33 * SECOND, None),
    ]
    assert (found.honest_windows, found.false_alarms, found.tail_alarms) == (80 - 4 - 8, 1, 2)
