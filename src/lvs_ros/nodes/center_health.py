"""What the center says about itself, its RSUs and its vehicles on `/diagnostics`."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from lvs_ros.engine.inbox import MAX_ID_LENGTH
from lvs_ros.engine.traffic import Traffic
from lvs_ros.engine.verdicts import Finding
from lvs_ros.nodes.diagnostics import ERROR, OK, STALE, WARN, Rate, Status
from lvs_ros.site import Site

SILENT_S = 3.0
"""A sender is silent once it is overdue by this long."""
UNHEARD_S = 10.0
FORGET_S = 60.0
WARN_AFTER_DROP_S = 5.0
MIN_OFFSET_S = 0.25
MAX_LISTED = 50
"""Vehicles in one report; those furthest off come first."""


class _Senders:
    """When each sender last spoke, and how far its clock is ahead of ours."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.last_ns: dict[str, int] = {}
        self.offset_s: dict[str, float] = {}
        self._best_s: dict[str, float] = {}

    def note(self, ids: list[str], offsets_s: list[float], now_ns: int) -> None:
        best, last = self._best_s, self.last_ns
        for sender, offset_s in zip(ids, offsets_s, strict=True):
            if sender in last or (len(last) < self._capacity and len(sender) <= MAX_ID_LENGTH):
                # Delay only ever lowers the offset, so the highest of a period is the truest.
                best[sender] = max(best.get(sender, offset_s), offset_s)
                last[sender] = now_ns

    def end_period(self, oldest_ns: int) -> None:
        self.last_ns = {sender: at for sender, at in self.last_ns.items() if at >= oldest_ns}
        known = self.offset_s | self._best_s
        self.offset_s, self._best_s = {sender: known[sender] for sender in self.last_ns}, {}


class CenterHealth:
    """Watches the authentic traffic, before the engine drops what is late or early."""

    def __init__(self, site: Site, replay: bool) -> None:
        self._site, self._replay = site, replay
        self._rsu_ids = frozenset(site.rsu_ids)
        self._counts: Counter[str] = Counter()
        self._rates = {name: Rate() for name in ("claims", "reports", "windows")}
        self._input_s: float | None = None
        self._drops: Counter[str] = Counter()
        self._dropped_s: dict[str, float] = {}
        self._latencies_ms: list[float] = []
        self.forget_senders()

    def forget_senders(self) -> None:
        """For when the clock has jumped."""
        self._now_ns = 0
        self._rsus = _Senders(len(self._rsu_ids))
        self._vehicles = _Senders(2 * self._site.max_vehicles)
        self._claiming_since_ns: dict[str, int] = {}
        self._heard_ns: dict[str, int] = {}

    @property
    def heard(self) -> Collection[str]:
        """The vehicles that an RSU has heard lately."""
        return self._heard_ns

    def note(self, traffic: Traffic, reports: Sequence[tuple[str, int, int]]) -> None:
        """`reports` has each report's RSU, stamp and arrival."""
        claims, rss, now_ns = traffic.claims, traffic.rss, traffic.now_ns
        self._now_ns = now_ns
        self._counts.update(claims=len(claims), reports=len(reports))
        if len(claims) or reports:
            self._input_s = time.monotonic()
        offsets_s = claims["time_ns"] / 1e9 - claims["received_ns"] / 1e9
        self._vehicles.note(claims["vehicle"].tolist(), offsets_s.tolist(), now_ns)
        if reports := [report for report in reports if report[0] in self._rsu_ids]:
            span_ns = self._site.window_ns  # an RSU sends its report as the window ends
            leads_s = [((t // span_ns + 1) * span_ns - at_ns) / 1e9 for _, t, at_ns in reports]
            self._rsus.note([report[0] for report in reports], leads_s, now_ns)
            audible = set(rss["vehicle"][np.isfinite(rss["rss_dbm"])].tolist())
            if len(self._heard_ns) >= 2 * self._site.max_vehicles:
                audible &= self._heard_ns.keys()
            self._heard_ns.update({v: now_ns for v in audible if len(v) <= MAX_ID_LENGTH})

    def note_refused(self, offsets_ns: Mapping[tuple[str, str], int]) -> None:
        """The offsets, by role and id, of authentic senders whose stamps were too old to accept."""
        for (role, sender), offset_ns in offsets_ns.items():
            senders = self._rsus if role == "rsu" else self._vehicles
            senders.note([sender], [offset_ns / 1e9], self._now_ns)

    def note_published(self, window_time_ns: int) -> None:
        self._counts["windows"] += 1
        if not self._replay:
            deadline_ns = window_time_ns + self._site.window_ns + self._site.grace_ns
            self._latencies_ms.append((time.time_ns() - deadline_ns) / 1e6)

    def report(self, drops: Counter[str], findings: Sequence[Finding]) -> Iterator[Status]:
        """Ends a reporting period."""
        oldest_ns = self._now_ns - round((FORGET_S + 3 * self._site.window_s) * 1e9)
        self._rsus.end_period(0)
        self._vehicles.end_period(oldest_ns)
        self._heard_ns = {v: at_ns for v, at_ns in self._heard_ns.items() if at_ns >= oldest_ns}
        yield self._inputs()
        yield self._dropped(drops)
        yield self._latency()
        for rsu in self._site.rsu_ids:
            yield self._rsu(rsu, [f for f in findings if f.subject == rsu and f.code != "retrain"])
        yield from self._vehicle_statuses()

    def _inputs(self) -> Status:
        values: dict[str, object] = {n: self._counts[n] for n in self._rates}
        values |= {f"{n}_hz": rate.update(self._counts[n]) for n, rate in self._rates.items()}
        if self._replay and not self._now_ns:
            return Status("inputs", STALE, "use_sim_time is set; waiting for /clock", values)
        if self._input_s is None:
            return Status("inputs", STALE, "no claim or report has been accepted yet", values)
        values["age_s"] = age_s = time.monotonic() - self._input_s
        if age_s > SILENT_S + self._site.window_s:
            return Status("inputs", STALE, "claims and reports have stopped", values)
        return Status("inputs", OK, "receiving", values)

    def _dropped(self, drops: Counter[str]) -> Status:
        now_s = time.monotonic()
        self._dropped_s |= dict.fromkeys(drops - self._drops, now_s)
        self._drops = drops
        recent = sorted(
            c for c, at_s in self._dropped_s.items() if now_s - at_s < WARN_AFTER_DROP_S
        )
        message = f"dropping {', '.join(recent)}" if recent else "none lately"
        return Status("drops", WARN if recent else OK, message, dict(sorted(drops.items())))

    def _latency(self) -> Status:
        latencies_ms, self._latencies_ms = self._latencies_ms, []
        if not latencies_ms:
            return Status("latency", OK, "no live window closed")
        values = {"median_ms": float(np.median(latencies_ms)), "max_ms": max(latencies_ms)}
        if values["median_ms"] > 1e3 * max(self._site.window_s, MIN_OFFSET_S):
            return Status("latency", WARN, "verdicts are late; this host is overloaded", values)
        return Status("latency", OK, "keeping up", values)

    def _rsu(self, rsu: str, findings: list[Finding]) -> Status:
        name = f"rsu {rsu}"
        if rsu not in self._rsus.last_ns:
            return Status(name, STALE, "has not reported yet")
        offset_s = self._rsus.offset_s[rsu]
        age_s = (self._now_ns - self._rsus.last_ns[rsu]) / 1e9
        values = {"clock_offset_s": offset_s, "age_s": age_s}
        if age_s > SILENT_S + self._site.window_s:
            return Status(name, STALE, "is silent", values)
        # Tables say when a sample was taken, not when its report was sent.
        slack_s = self._site.window_s if self._replay else 0.0
        if trouble := self._clock_trouble(offset_s, slack_s):
            return Status(name, ERROR, trouble, values)
        if findings:
            codes = {"finding": " ".join(finding.code for finding in findings)}
            return Status(name, WARN, " ".join(f.message for f in findings), values | codes)
        return Status(name, OK, "reporting", values)

    def _vehicle_statuses(self) -> Iterator[Status]:
        offsets_s, window_s = self._vehicles.offset_s, self._site.window_s
        newest_ns = self._now_ns - (SILENT_S + window_s) * 1e9
        active = [v for v, at_ns in self._vehicles.last_ns.items() if at_ns >= newest_ns]
        active.sort(key=lambda vehicle: -abs(offsets_s[vehicle]))
        since_ns = {v: self._claiming_since_ns.get(v, self._now_ns) for v in active}
        self._claiming_since_ns = since_ns
        listed = {f"{v} clock_offset_s": offsets_s[v] for v in active[:MAX_LISTED]}
        yield Status("vehicles", OK, f"{len(active)} claiming", listed)

        listening = any(at_ns >= newest_ns for at_ns in self._rsus.last_ns.values())
        unheard_ns = self._now_ns - (UNHEARD_S + 2 * window_s) * 1e9
        troubled = 0
        for vehicle in active:
            trouble = self._clock_trouble(offsets_s[vehicle])
            unheard = max(since_ns[vehicle], self._heard_ns.get(vehicle, 0)) < unheard_ns
            if not trouble and listening and unheard:
                trouble = (
                    "claims, but no RSU hears it. Unless it is out of range, check its beacon, its "
                    "channel, and that the site file lists its present MAC address"
                )
            if trouble and (troubled := troubled + 1) <= MAX_LISTED:
                values = {"clock_offset_s": offsets_s[vehicle]}
                yield Status(f"vehicle {vehicle}", WARN, trouble, values)

    def _clock_trouble(self, offset_s: float, slack_s: float = 0.0) -> str:
        tolerance_s = max(self._site.grace_s, MIN_OFFSET_S)
        if offset_s > tolerance_s + slack_s:
            how = "ahead of the center's"
        elif offset_s < -tolerance_s:
            how = "behind the center's, or its messages are that late"
        else:
            return ""
        return f"its clock is {abs(offset_s):.1f} s {how}. Synchronise it, for example with chrony"
