"""Bounds how many rows wait for one window, however fast they come."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from lvs_ros.engine.traffic import Rows

ROWS_PER_WINDOW = 500_000


class Quota:
    """Admits `budget` rows per window from anyone, and as many again from established senders.

    The second half is shared out evenly, so a flood from one of them starves no other.
    """

    def __init__(self, sender_field: str, window_ns: int, budget: int = ROWS_PER_WINDOW) -> None:
        self._field, self._window_ns, self._budget = sender_field, window_ns, budget
        self._window = -1
        self._used = 0
        self._beyond: Counter[str] = Counter()

    def admit(self, rows: Rows, established: Collection[str]) -> Rows:
        """The rows that fit, counted by the window in which they arrived."""
        if not len(rows):
            return rows
        if (window := int(rows["received_ns"].max()) // self._window_ns) != self._window:
            self._window, self._used, self._beyond = window, 0, Counter()
        free = max(0, self._budget - self._used)
        self._used += len(rows)
        if len(rows) <= free:
            return rows
        share = max(1, self._budget // max(1, len(established)))
        keep = np.arange(len(rows)) < free
        for number, sender in enumerate(rows[self._field][free:].tolist(), free):
            if sender in established and self._beyond[sender] < share:
                self._beyond[sender] += 1
                keep[number] = True
        return rows[keep]
