"""Keeps the engine's time moving forward while the system clock is stepped."""

from dataclasses import replace

from lvs_ros.engine.traffic import Rows, Traffic
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.site import Site

MIN_GAP_NS = 5_000_000_000
"""So long a silence hides the rounding to whole windows from the check for jumps."""
MAX_GAP_NS = 15_000_000_000
"""A step forward may be time that really passed, as in a suspended host. In this long a vehicle
could have gone anywhere on a site, and yet the evidence against it still stands."""


class EngineTime:
    """The system clock plus whole windows. A step of the clock becomes a short silence."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._shift_ns = 0

    def bridge(self, step_ns: int) -> None:
        gap_ns = min(max(step_ns, MIN_GAP_NS), MAX_GAP_NS) + self._site.grace_ns
        span_ns = self._site.window_ns
        self._shift_ns += ((gap_ns - step_ns) // span_ns + 1) * span_ns

    def inward(self, traffic: Traffic) -> Traffic:
        if not self._shift_ns:
            return traffic
        now_ns = traffic.now_ns + self._shift_ns
        return Traffic(self._shifted(traffic.claims), self._shifted(traffic.rss), now_ns)

    def outward(self, verdicts: Verdicts) -> Verdicts:
        return replace(
            verdicts,
            window_time_ns=verdicts.window_time_ns - self._shift_ns,
            columns=verdicts.columns | {"time_ns": verdicts["time_ns"] - self._shift_ns},
        )

    def _shifted(self, rows: Rows) -> Rows:
        rows = rows.copy()
        for field in ("time_ns", "received_ns"):
            rows[field] += self._shift_ns
        return rows
