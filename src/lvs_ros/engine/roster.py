"""Which vehicles are being tracked, and the slot that holds each one's state."""

from collections import OrderedDict
from collections.abc import Collection

from lvs_ros.site import Site

LINGER_S = 3.0
"""A silent vehicle keeps getting verdicts for this long."""
FORGET_S = 300.0
"""A silent vehicle's state is kept for this long, or for three windows if that is longer."""


class Roster:
    """Hands out at most `max_vehicles` slots.

    A vehicle that an RSU has heard is established, and keeps its slot until it is forgotten. An
    id that has only claimed gives way to a newcomer that is heard, so invented ids lock nobody out.
    """

    def __init__(self, site: Site) -> None:
        self._capacity = site.max_vehicles
        self._linger = max(1, round(LINGER_S / site.window_s))
        self._forget = max(3, round(FORGET_S / site.window_s))
        self._slots: dict[str, int] = {}
        self._free: list[int] = []
        self._last_seen: OrderedDict[str, int] = OrderedDict()  # oldest first
        self._unheard: OrderedDict[str, None] = OrderedDict()
        self._recent: list[str] = []
        self.refused = 0
        self.busy_until = -1
        """The last window in which a vehicle seen so far still has a row."""

    def call(
        self, window: int, present: list[str], heard: Collection[str]
    ) -> tuple[list[str], list[int], set[str]]:
        """The vehicles that have a row in this window, sorted; their slots; and the new ones."""
        slots, last_seen = self._slots, self._last_seen
        while last_seen and window - next(iter(last_seen.values())) > self._forget:
            self._release(next(iter(last_seen)))
        for vehicle in [v for v in heard if v in self._unheard]:
            del self._unheard[vehicle]
        newcomers = sorted((v for v in present if v not in slots), key=lambda v: v not in heard)
        fresh = {vehicle for vehicle in newcomers if self._admit(vehicle, vehicle in heard)}
        for vehicle in present:
            if vehicle in slots:
                last_seen[vehicle] = window
                last_seen.move_to_end(vehicle)
                self.busy_until = window + self._linger
        oldest = window - self._linger
        self._recent = sorted(
            v for v in {*self._recent, *present} if last_seen.get(v, oldest - 1) >= oldest
        )
        return self._recent, [slots[vehicle] for vehicle in self._recent], fresh

    def _admit(self, vehicle: str, heard: bool) -> bool:
        if len(self._slots) == self._capacity:
            if not (heard and self._unheard):
                self.refused += 1
                return False
            self._release(next(iter(self._unheard)))
        self._slots[vehicle] = self._free.pop() if self._free else len(self._slots)
        if not heard:
            self._unheard[vehicle] = None
        return True

    def _release(self, vehicle: str) -> None:
        self._free.append(self._slots.pop(vehicle))
        self._unheard.pop(vehicle, None)
        del self._last_seen[vehicle]
