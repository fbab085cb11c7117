"""The live center over real DDS on loopback: cost per claim, loss, latency and bandwidth."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rclpy.node import Node
from rclpy.serialization import serialize_message
from results import Result

from lvs_ros import api, messages
from lvs_ros.engine.traffic import CLAIM, make_rows
from lvs_ros.messages import wire
from lvs_ros.msg import Attacks, PositionClaim, RssReport, Verifications
from lvs_ros.nodes import topics
from lvs_ros.nodes.center_inputs import POLL_NS, LiveInputs
from lvs_ros.nodes.processes import Processes, loopback_environment, node_command, private_domain
from lvs_ros.nodes.running import ros_session, spin, steady_timer
from lvs_ros.security import Signer, issue, node_keys
from lvs_ros.simulation import load_scenario, simulate

HERE = Path(__file__).resolve()
Timetable = Iterable[tuple[int, str, bytes]]


def measure(quick: bool) -> list[Result]:
    results = []
    with private_domain() as domain, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(loopback_environment(), ROS_DOMAIN_ID=str(domain))
        folder = Path(scratch)
        api.train(simulated(20, 120)).save(folder / "model")
        with ros_session([]):
            for rate_hz in (2000,) if quick else (2000, 5000):
                results += off_the_wire(rate_hz, 4 if quick else 10)
            for vehicles in (20,) if quick else (20, 200):
                results += hold(folder, vehicles, 10 if quick else 60)
            results += senders(folder, 5 if quick else 15)
    return results


def simulated(vehicles: int, duration_s: float):
    traffic = {"vehicles": vehicles, "trip_s": None}
    return simulate(
        load_scenario("crossing").changed(duration_s=duration_s, traffic=traffic, attacks=())
    )


class Source:
    """Publishes prepared messages at their times."""

    def __init__(self, node, *names: str) -> None:
        kinds = {topics.CLAIMS: PositionClaim, topics.RSS: RssReport}
        self._outputs = {n: node.create_publisher(kinds[n], n, topics.reliable(50)) for n in names}
        end_s = time.monotonic() + 300
        while not all(output.get_subscription_count() for output in self._outputs.values()):
            if time.monotonic() > end_s:
                raise TimeoutError("the subscriber never came")
            time.sleep(0.05)
        time.sleep(1)

    def send(self, timetable: Timetable) -> None:
        for due_ns, topic, raw in timetable:
            if (wait_ns := due_ns - time.time_ns()) > 0:
                time.sleep(wait_ns / 1e9)
            self._outputs[topic].publish(raw)


@contextmanager
def bench() -> Iterator[tuple]:
    node = Node("bench")
    try:
        with Processes() as processes:
            yield node, processes
    finally:
        node.destroy_node()


def cpu_s(process: subprocess.Popen) -> float:
    """Of all its threads, DDS's included."""
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def off_the_wire(rate_hz: int, duration_s: int) -> list[Result]:
    count = rate_hz * duration_s
    ids = np.array([f"car{number % 200}" for number in range(count)], object)
    raws = messages.encode_claims(make_rows(CLAIM, np.arange(count), vehicle=ids, latitude=48.0))
    cost_us = {}
    for way in ("executor", "center"):
        with bench() as (node, processes):
            child = processes.start([sys.executable, str(HERE), way], stdout=subprocess.PIPE)
            source = Source(node, messages.CLAIMS_TOPIC)
            before_s, before_bytes = cpu_s(child), loopback_bytes()
            due_ns = time.time_ns() + np.arange(count) * 10**9 // rate_hz
            source.send(zip(due_ns.tolist(), [messages.CLAIMS_TOPIC] * count, raws, strict=True))
            wire_bytes = (loopback_bytes() - before_bytes) / count
            time.sleep(0.3)
            spent_s = cpu_s(child) - before_s
            child.terminate()
            cost_us[way] = 1e6 * spent_s / int(child.communicate()[0])
    return [
        Result(
            f"Claims off the wire, {rate_hz:,} a second",
            cost_us["executor"] / cost_us["center"],
            "x an empty rclpy callback",
            at_least=3,
            detail=f"{cost_us['center']:.0f} against {cost_us['executor']:.0f} us of CPU per "
            f"claim; {wire_bytes:.0f} bytes on the wire for {len(raws[-1])} of message",
        )
    ]


def subscribe(way: str) -> None:
    """The child of `off_the_wire`. It prints how many claims it took."""
    taken = 0

    def count(message: object) -> None:
        nonlocal taken
        taken += 1

    def poll() -> None:
        nonlocal taken
        for arrivals in inputs.take():
            raws, arrivals_ns = [r for r, _ in arrivals.claims], [at for _, at in arrivals.claims]
            taken += len(messages.decode_claims(raws, arrivals_ns)[0])

    with ros_session([]):
        node = Node("subscriber")
        if way == "center":
            inputs = LiveInputs(node, Counter())
            steady_timer(node, POLL_NS / 1e9, poll)
        else:
            qos = topics.best_effort(topics.MAX_DEPTH)
            node.create_subscription(PositionClaim, topics.CLAIMS, count, qos)
        spin(node)
    print(taken)


def signed(recording, keys: Path, start_ns: int) -> list[tuple[int, str, bytes]]:
    """Claims spread evenly over each window, and reports at its end."""
    window_ns, claims, rss = recording.site.window_ns, recording.claims.copy(), recording.rss.copy()
    shift_ns = (start_ns // window_ns - rss["time_ns"].min() // window_ns) * window_ns
    ids, number = np.unique(claims["vehicle"], return_inverse=True)
    claims["time_ns"] += shift_ns - claims["time_ns"] % window_ns + number * window_ns // len(ids)
    rss["time_ns"] = rss["received_ns"] = rss["time_ns"] // window_ns * window_ns + shift_ns
    nodes = [("vehicle", v) for v in ids] + [("rsu", rsu) for rsu in recording.site.rsu_ids]
    signers = {id: Signer(node_keys(keys, role, id, False)) for role, id in nodes}
    timetable = []
    for claim in claims:
        message = messages.claim_message(wire.message_class("PositionClaim"), claim)
        raw = wire.serialize(signers[message.vehicle].sign(message))
        timetable.append((message.time_ns, messages.CLAIMS_TOPIC, raw))
    for time_ns, report in messages.report_messages(
        wire.message_class("RssReport"), rss, window_ns
    ):
        raw = wire.serialize(signers[report.rsu].sign(report))
        timetable.append((time_ns + window_ns, messages.RSS_TOPIC, raw))
    return sorted(timetable)


def hold(folder: Path, vehicles: int, duration_s: int) -> list[Result]:
    recording, keys = simulated(vehicles, duration_s), folder / "keys"
    site, claims = recording.site, len(recording.claims)
    nodes = [("vehicle", v) for v in set(recording.claims["vehicle"])]
    issue(keys, [("center", "center"), *nodes, *(("rsu", rsu) for rsu in site.rsu_ids)])
    with bench() as (node, processes):
        command = node_command("processing_center", {"model": folder / "model", "keys": keys})
        center = processes.start(command, stderr=subprocess.DEVNULL)
        judged, attacks = (
            topics.drained_subscription(node, kind, topic, topics.reliable(topics.MAX_DEPTH))
            for kind, topic in ((Verifications, topics.VERIFICATIONS), (Attacks, topics.ATTACKS))
        )
        source = Source(node, topics.CLAIMS, topics.RSS)
        began_s = time.monotonic()
        signed(simulated(vehicles, 1), keys, 0)  # to learn how long the signing will take
        lead_s = 1 + 1.2 * duration_s * (time.monotonic() - began_s)
        timetable = signed(recording, keys, time.time_ns() + round(lead_s * 1e9))
        if (wait_s := timetable[0][0] / 1e9 - time.time()) < 0:
            raise TimeoutError("signing took longer than foreseen; is the machine busy?")
        time.sleep(wait_s)
        before_s = cpu_s(center)
        source.send(timetable)
        share = (cpu_s(center) - before_s) / duration_s
        time.sleep(2)
        verdicts = [m for m, _ in judged.take()]
        waits_ns = [at_ns - m.time_ns for m, at_ns in attacks.take()]  # the later of the two
    used = sum(np.isfinite(message.claimed_latitude_deg).sum() for message in verdicts)
    late_ms = (
        np.array(waits_ns[: round(duration_s / site.window_s)]) - site.window_ns - site.grace_ns
    ) / 1e6
    work = (
        f"Live center, {vehicles} vehicles at 10 Hz, {len(site.rsus)} RSUs, signed, {duration_s} s"
    )
    report_bytes = np.mean([len(raw) for _, topic, raw in timetable if topic == topics.RSS])
    verdict_bytes = len(serialize_message(verdicts[len(verdicts) // 2]))
    return [
        Result(
            f"{work}: claims lost",
            100 * (1 - used / claims),
            "%",
            at_most=0.1,
            detail=f"{claims - used:,} of {claims:,}",
        ),
        Result(
            f"{work}: verdicts after the deadline, 99th percentile",
            np.percentile(late_ms, 99),
            "ms",
            at_most=50,
            detail=f"median {np.median(late_ms):.1f}, worst {late_ms.max():.1f} ms",
        ),
        Result(
            f"{work}: CPU",
            100 * share,
            "% of a core",
            detail=f"{100 * share / vehicles:.2f}% per vehicle; each RSU sends "
            f"{report_bytes / site.window_s / 1e3:.1f} kB/s; each reader of verifications takes "
            f"{verdict_bytes / site.window_s / 1e3:.0f} kB/s",
        ),
    ]


def senders(folder: Path, duration_s: int) -> list[Result]:
    """One real node of each kind, playing a recording to one subscriber."""
    recording = simulated(20, duration_s + 30)
    api.write_recording(recording, folder / "tables")
    played = {"source": "recording", "file": folder / "tables", "keys": folder / "keys"}
    results = []
    for module, id, kind, topic, work in (
        ("vehicle", recording.claims["vehicle"][0], PositionClaim, topics.CLAIMS, "at 10 Hz"),
        ("rsu", recording.site.rsu_ids[0], RssReport, topics.RSS, "at 10 Hz, hearing 20 vehicles"),
    ):
        with bench() as (node, processes):
            drain = topics.drained_subscription(node, kind, topic, topics.best_effort(1000), True)
            command = node_command(module, played | {module: id})
            child = processes.start(command, stderr=subprocess.DEVNULL)
            while not drain.take():
                if child.poll() is not None:
                    raise ChildProcessError(f"{module} did not start")
                time.sleep(1)
            before_s, before_bytes = cpu_s(child), loopback_bytes()
            time.sleep(duration_s)
            share = (cpu_s(child) - before_s) / duration_s
            wire_kb = (loopback_bytes() - before_bytes) / duration_s / 1e3
            message_kb = sum(len(raw) for raw, _ in drain.take()) / duration_s / 1e3
        detail = (
            f"{wire_kb:.1f} kB/s on the wire, discovery included, for {message_kb:.1f} of messages"
        )
        results.append(
            Result(f"The {module} node {work}, signed", 100 * share, "% of a core", detail=detail)
        )
    return results


if __name__ == "__main__":
    subscribe(sys.argv[1])
