"""A small simulated site, and a stand-in for its RSUs and vehicles on a live graph."""

import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from lvs_ros import api, messages
from lvs_ros.msg import Attacks, PositionClaim, RssReport, Verifications
from lvs_ros.nodes import topics
from lvs_ros.nodes.running import steady_timer
from lvs_ros.security import Signer, issue, node_keys
from lvs_ros.simulation import load_scenario, simulate

LIAR = "car2"


def scenario(**changes):
    """A long grace keeps a busy test machine from making messages late.

    Each live run loses other messages, and so takes another path through the particle filters.
    The low rate keeps every such path free of false alarms.
    """
    site = {"window_s": 0.2, "grace_s": 1.0, "false_alarm_rate": 1e-6}
    return load_scenario("demo").changed(site=site, **changes)


def lying(duration_s):
    """The liar leaps with every claim, so any part of the recording gives it away."""
    lie = {"kind": "random_offset", "vehicles": [LIAR], "distance_m": 150}
    return simulate(scenario(duration_s=duration_s, attacks=[lie]))


def jumping(duration_s, start_s):
    """The liar leaps once, and from then on only the radio gives it away."""
    lie = {"kind": "constant_offset", "vehicles": [LIAR], "distance_m": 80, "start_s": start_s}
    return simulate(scenario(duration_s=duration_s, attacks=[lie]))


@dataclass(frozen=True)
class Lab:
    site: Path
    model: Path
    keys: Path


@cache
def _lab(folder):
    honest = simulate(scenario().honest().changed(duration_s=400))
    lab = Lab(folder / "site.yaml", folder / "site.model", folder / "keys")
    api.train(honest).save(lab.model)
    lab.site.write_text(honest.site.to_yaml())
    nodes = [("rsu", rsu) for rsu in honest.site.rsu_ids] + [("center", "center")]
    issue(lab.keys, nodes + [("vehicle", f"car{n}") for n in range(1, 5)])
    return lab


@pytest.fixture
def lab(tmp_path_factory):
    return _lab(tmp_path_factory.getbasetemp())


class Field:
    """Sends a recording as if it were happening now, from the given node's timer."""

    def __init__(self, node, recording, keys=None, namespace="", subscribers=1, behind=0):
        """It starts once it has that many subscribers, with `behind` windows that are past."""
        self._subscribers, self._behind = subscribers, behind
        self.offsets_s = {}
        """How far each sender's clock is ahead. The key None is for all of them."""
        self.silent = set()
        self.sent = []
        self.backlog = None
        """While this is a list, messages pile up in it."""
        self._site, self._keys, self._signers = recording.site, keys, {}
        self._publishers = {
            kind: node.create_publisher(kind, f"{namespace}/{topic}", topics.reliable(2000))
            for kind, topic in ((PositionClaim, topics.CLAIMS), (RssReport, topics.RSS))
        }
        span = self._site.window_ns
        self._claims, self._rss = recording.claims, recording.rss
        self._next = self._rss["time_ns"].min() // span
        self._shift = None
        self._timer = steady_timer(node, 0.02, self._send_due)

    def publish(self, message):
        self._publishers[type(message)].publish(message)

    def stop(self):
        self._timer.cancel()

    def _send_due(self):
        span = self._site.window_ns
        if self._shift is None:
            if any(
                p.get_subscription_count() < self._subscribers for p in self._publishers.values()
            ):
                return
            self._shift = time.time_ns() // span - self._next - self._behind
        while self._next + self._shift < time.time_ns() // span:
            claims, rss = (r[r["time_ns"] // span == self._next] for r in (self._claims, self._rss))
            for number, vehicle in enumerate(claims["vehicle"]):
                (claim,) = self._restamped(claims[number : number + 1], vehicle)
                self._send("vehicle", vehicle, messages.claim_message(PositionClaim, claim))
            for rsu in np.unique(rss["rsu"]):
                rows = self._restamped(rss[rss["rsu"] == rsu], rsu)
                report = messages.report_message(RssReport, rsu, rows["time_ns"][0], rows)
                self._send("rsu", rsu, report)
            self._next += 1

    def _restamped(self, rows, sender):
        offset_s = self.offsets_s.get(sender, 0) + self.offsets_s.get(None, 0)
        rows = rows.copy()
        rows["time_ns"] += self._shift * self._site.window_ns + round(offset_s * 1e9)
        return rows

    def _send(self, role, sender, message):
        if sender not in self._signers:
            self._signers[sender] = Signer(node_keys(self._keys or "", role, sender, True))
        if sender not in self.silent:
            self.sent.append(self._signers[sender].sign(message))
            (self.publish if self.backlog is None else self.backlog.append)(message)


class Outputs:
    """What a center has published."""

    def __init__(self, ros, namespace=""):
        self.verifications = ros.collect(Verifications, f"{namespace}/{topics.VERIFICATIONS}")
        self.attacks = ros.collect(Attacks, f"{namespace}/{topics.ATTACKS}")

    def clear(self):
        self.verifications.clear()
        self.attacks.clear()

    def of(self, vehicle, column="verdict", since_ns=0):
        return [
            getattr(message, column)[message.vehicle.index(vehicle)]
            for message in self.verifications
            if vehicle in message.vehicle and message.time_ns >= since_ns
        ]

    def caught_the_liar(self):
        return "rejected" in self.of(LIAR) and "verified" in self.of("car1")

    def columns(self):
        windows = list(map(messages.verdict_columns, self.verifications, self.attacks))
        return {name: np.concatenate([window[name] for window in windows]) for name in windows[0]}
