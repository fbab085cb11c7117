"""The present state of a site, kept from its stream of verdicts."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING, UNKNOWN, VERIFIED, Verdicts

FORGET_S = 30.0
"""A vehicle or a warning that has not been mentioned for this long leaves the board."""
SILENT_AFTER_S = 3.0
"""The center is silent when a window is overdue by this long."""
SAME_ATTACK_NS = 3_000_000_000
"""An alarm that returns within this time continues the same attack."""
CLAIM_GAP_NS = 2_000_000_000
"""A claim's verdict stands for this long while the next claim is awaited."""
MAX_ATTACKS = 100
MAX_WARNINGS = 1000


class VehicleRow(NamedTuple):
    """A vehicle's latest verdict. After the first two, the fields are columns of `Verdicts`."""

    listed_s: float
    claimed_ns: int | None
    """The last window in which the vehicle claimed a position."""
    time_ns: int
    verdict: str
    attack: str
    reason: str
    score: float
    claimed_latitude: float
    claimed_longitude: float
    estimated_latitude: float
    estimated_longitude: float
    estimated_sigma_m: float
    estimated_var_east_m2: float
    estimated_var_north_m2: float
    estimated_cov_east_north_m2: float


@dataclass
class Attack:
    kind: str
    subject: str
    """The vehicle that is spoofed, or the RSU that is jammed."""
    start_ns: int
    last_ns: int


class Board:
    """Each method that takes news returns what changed, as lines for a log."""

    def __init__(self, steady_s: Callable[[], float] = time.monotonic) -> None:
        self.time_ns: int | None = None
        self.rsus: dict[str, str] = {}
        self.vehicles: dict[str, VehicleRow] = {}
        self.attacks: deque[Attack] = deque(maxlen=MAX_ATTACKS)
        self.warnings: dict[str, tuple[str, float]] = {}
        self.silent_s = 0.0
        """How long ago the last verdict came, once the center is silent; else 0."""
        self._steady_s = steady_s
        self._heard_s = steady_s()
        self._window_s = 0.0
        self._latest_attack: dict[tuple[str, str], Attack] = {}

    def add(self, verdicts: Verdicts, rsu_ids: Sequence[str], window_s: float) -> list[str]:
        """Take in closed windows."""
        self._heard_s, self._window_s, self.silent_s = self._steady_s(), window_s, 0.0
        changes = []
        for number, time_ns in enumerate(verdicts.window_time_ns.tolist()):
            if self.time_ns is not None and time_ns < self.time_ns:  # a bag has looped
                self.vehicles.clear()
                self._latest_attack.clear()
            self.time_ns = time_ns
            states = np.where(verdicts.rsu_alive[number], "up", "absent")
            states = np.where(verdicts.rsu_jammed[number], "jammed", states)
            news = self._add_rsus(dict(zip(rsu_ids, states.tolist(), strict=True)), time_ns)
            news += self._add_vehicles(verdicts, time_ns)
            changes += [f"{clock_time(time_ns)} {line}" for line in news]
        return changes

    def warn(self, source: str, message: str | None) -> list[str]:
        """Take in what is wrong with a node, or None if all is well."""
        known = self.warnings.pop(source, None)
        if message is None:
            return [f"{source}: ok"] if known else []
        if len(self.warnings) >= MAX_WARNINGS:
            return []
        self.warnings[source] = message, self._steady_s()
        return [] if known and known[0] == message else [f"{source}: {message}"]

    def tick(self) -> list[str]:
        """Let time pass."""
        now_s, was_silent = self._steady_s(), self.silent_s > 0
        quiet_s = now_s - self._heard_s
        self.silent_s = quiet_s if quiet_s > self._window_s + SILENT_AFTER_S else 0.0
        oldest_s = now_s - self._window_s - FORGET_S
        self.vehicles = {k: row for k, row in self.vehicles.items() if row.listed_s > oldest_s}
        self.warnings = {k: note for k, note in self.warnings.items() if note[1] > oldest_s}
        self._latest_attack = {k: a for k, a in self._latest_attack.items() if self._recent(a)}
        return ["no verdicts are arriving"] if self.silent_s and not was_silent else []

    def urgency(self, vehicle: str) -> tuple[int, str]:
        """A key that sorts rejected vehicles first, then jammed, unknown and verified ones."""
        row = self.vehicles[vehicle]
        troubles = [row.verdict == REJECTED, row.attack == JAMMING, row.verdict != VERIFIED, True]
        return troubles.index(True), vehicle

    def ongoing(self, attack: Attack) -> bool:
        latest = self._latest_attack.get((attack.kind, attack.subject))
        return attack is latest and self._recent(attack) and not self.silent_s

    def _recent(self, attack: Attack) -> bool:
        gap_ns = (self.time_ns or 0) - attack.last_ns
        return gap_ns <= max(SAME_ATTACK_NS, self._window_s * 1e9)

    def _add_rsus(self, states: dict[str, str], time_ns: int) -> list[str]:
        before, self.rsus = self.rsus, states
        for rsu, state in states.items():
            if state == "jammed":
                self._note_attack(JAMMING, rsu, time_ns)
        return [f"RSU {rsu}: {state}" for rsu, state in states.items() if before.get(rsu) != state]

    def _add_vehicles(self, verdicts: Verdicts, time_ns: int) -> list[str]:
        rows = slice(*np.searchsorted(verdicts["time_ns"], [time_ns, time_ns + 1]))
        names = ("vehicle", *VehicleRow._fields[2:])
        claimed = np.isfinite(verdicts["claimed_latitude"][rows]).tolist()
        changes = []
        for claims, vehicle, *values in zip(
            claimed, *(verdicts[name][rows].tolist() for name in names), strict=True
        ):
            before = self.vehicles.get(vehicle)
            claimed_ns = time_ns if claims else before.claimed_ns if before else None
            row = VehicleRow(self._heard_s, claimed_ns, *values)
            if row.attack == SPOOFING:
                self._note_attack(SPOOFING, vehicle, time_ns)
            between_claims = claimed_ns is not None and 0 < time_ns - claimed_ns < CLAIM_GAP_NS
            newly_jammed = row.attack == JAMMING and before and before.attack in (NONE, UNKNOWN)
            if between_claims and row.reason != "no_fix" and not newly_jammed:
                continue  # A receiver slower than the windows would make its row flicker.
            self.vehicles[vehicle] = row
            if before is None or (before.verdict, before.attack) != (row.verdict, row.attack):
                changes.append(f"{vehicle}: {row.verdict}, attack {row.attack} ({row.reason})")
        return changes

    def _note_attack(self, kind: str, subject: str, time_ns: int) -> None:
        attack = self._latest_attack.get((kind, subject))
        if attack is None or not self._recent(attack):
            attack = self._latest_attack[kind, subject] = Attack(kind, subject, time_ns, time_ns)
            self.attacks.append(attack)
        attack.last_ns = time_ns


def clock_time(time_ns: int) -> str:
    """The time of day in UTC, to a tenth of a second."""
    seconds, tenths = divmod(time_ns // 10**8, 10)
    return f"{time.strftime('%H:%M:%S', time.gmtime(seconds))}.{tenths}"
