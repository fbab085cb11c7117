"""A whole recording in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lvs_ros.engine.traffic import Rows, Traffic
from lvs_ros.site import Site

TRUTH = np.dtype(
    [
        ("time_ns", "i8"),
        ("vehicle", "O"),
        ("latitude", "f8"),
        ("longitude", "f8"),
        ("attack", "O"),  # none, spoofing or jamming
    ]
)
ROWS_PER_SLICE = 100_000


@dataclass(frozen=True)
class Recording:
    """A site with its claims and RSS readings, in any order. Truth never reaches the engine."""

    site: Site
    claims: Rows
    rss: Rows
    truth: Rows = field(default_factory=lambda: np.empty(0, TRUTH))
    notes: tuple[str, ...] = ()
    """What was lost or skipped while reading it."""

    def stream(self) -> Iterator[Traffic]:
        """The traffic in order of time, in slices of bounded size."""
        tables = [
            (rows, np.argsort(rows["time_ns"], kind="stable")) for rows in (self.claims, self.rss)
        ]
        times = [rows["time_ns"][order] for rows, order in tables]
        every = np.sort(np.concatenate(times))
        cuts = np.append(every[ROWS_PER_SLICE::ROWS_PER_SLICE], every[-1:] + 1)
        parts = [
            np.split(order, np.searchsorted(time_ns, cuts))
            for (_, order), time_ns in zip(tables, times, strict=True)
        ]
        for now_ns, claims, rss in zip(cuts.tolist(), *parts, strict=False):
            yield Traffic(self.claims[claims], self.rss[rss], now_ns)
