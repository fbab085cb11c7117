"""What the gate adds to a fix's journey, beside a bare rclpy relay, with signed verdicts at 10 Hz.

The gate, the relay and a stand-in center are processes on loopback. Fixes go to the gate and to
the relay in turn, at random moments, so that some meet a gate that is checking a verdict.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from results import Result

from lvs_ros import messages
from lvs_ros.engine.engine import Engine
from lvs_ros.engine.traffic import CLAIM, RSS, Traffic, make_rows
from lvs_ros.nodes.processes import Processes, loopback_environment, node_command, private_domain
from lvs_ros.security import Signer, issue, node_keys
from lvs_ros.simulation import load_scenario

PATIENCE_S = 60
RELAY = """
import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix
rclpy.init()
node = rclpy.create_node("relay", namespace="bare")
out = node.create_publisher(NavSatFix, "fix_verified", 10)
node.create_subscription(NavSatFix, "fix", out.publish, qos_profile_sensor_data)
executor = rclpy.executors.SingleThreadedExecutor()
executor.add_node(node)
executor.spin()
"""


def measure(quick: bool) -> list[Result]:
    cases = [(10, "verified")] + ([] if quick else [(1000, "verified"), (1000, "rejected")])
    results = []
    for vehicles, verdict in cases:
        with private_domain() as domain, tempfile.TemporaryDirectory() as keys:
            os.environ.update(loopback_environment(), ROS_DOMAIN_ID=str(domain))
            os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
            issue(keys, [("center", "center"), ("vehicle", "car0")])
            results += _case(keys, vehicles, verdict, 300 if quick else 1500)
    return results


def _case(keys: str, vehicles: int, verdict: str, count: int) -> list[Result]:
    quiet = {"stderr": subprocess.DEVNULL}
    with Processes() as processes:
        parameters = {"vehicle": "car0", "keys": keys}
        gate = processes.start(node_command("gnss_gate", parameters), **quiet)
        processes.start([sys.executable, "-c", RELAY], **quiet)
        processes.start([sys.executable, __file__, "center", keys, str(vehicles), verdict], **quiet)
        # Not here, since the PyPI rclpy restarts the process that first imports it.
        probe = [sys.executable, __file__, "probe", str(gate.pid), str(count), verdict]
        output = subprocess.run(probe, stdout=subprocess.PIPE, check=True, text=True).stdout
    gated, bare, gated_99, bare_99, cpu_percent, memory_mb = map(float, output.split())
    what = f"{'open' if verdict == 'verified' else 'closed'} gate, {vehicles:,} vehicles at 10 Hz"
    detail = (
        f"round trips: median {gated:.2f} against {bare:.2f} ms, "
        f"99th percentile {gated_99:.1f} against {bare_99:.1f} ms"
    )
    return [
        Result(f"Delay added by the {what}", gated - bare, "ms", at_most=1, detail=detail),
        Result(f"CPU of the {what}", cpu_percent, "% of a core", detail=f"{memory_mb:.0f} MB"),
    ]


def center(keys: str, vehicles: str, verdict: str) -> None:
    import rclpy

    from lvs_ros.msg import Attacks, Verifications

    site = load_scenario("crossing").site
    ids = [f"car{number}" for number in range(int(vehicles))]
    claims = make_rows(CLAIM, [10**18] * len(ids), vehicle=ids, latitude=48.0, longitude=11.0)
    verdicts = next(Engine(site, None).run([Traffic(claims, make_rows(RSS, []), 10**18)]))
    verdicts["verdict"][:] = verdict
    for name, column in verdicts.columns.items():
        if name.startswith("estimated"):
            column[:] = 1.0
    message, _ = next(
        messages.verdict_messages(Verifications, Attacks, verdicts, site.window_ns, site.rsu_ids)
    )
    signer = Signer(node_keys(keys, "center", None, False))
    rclpy.init()
    node = rclpy.create_node("center")
    publisher = node.create_publisher(Verifications, messages.VERIFICATIONS_TOPIC, 10)
    while True:
        time.sleep(-time.time() % site.window_s)
        message.time_ns = time.time_ns() - site.window_ns
        publisher.publish(signer.sign(message))


def probe(gate_pid: str, count: str, verdict: str) -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.time import Time
    from sensor_msgs.msg import NavSatFix

    from lvs_ros.msg import GateState

    rclpy.init()
    node, executor, reasons, arrived_ns = (
        rclpy.create_node("probe"),
        SingleThreadedExecutor(),
        [],
        {},
    )
    executor.add_node(node)
    node.create_subscription(GateState, "gate_state", lambda s: reasons.append(s.reason), 10)
    drivers = [node.create_publisher(NavSatFix, f"{space}/fix", 10) for space in ("", "/bare")]
    for space in ("", "/bare"):
        node.create_subscription(
            NavSatFix,
            f"{space}/fix_verified",
            lambda fix: arrived_ns.setdefault(fix.header.stamp.nanosec, time.monotonic_ns()),
            1,
        )

    def round_trip_ms(driver: "rclpy.publisher.Publisher") -> float:
        fix = NavSatFix(latitude=48.0, longitude=11.0)
        fix.header.stamp = Time(nanoseconds=time.time_ns()).to_msg()
        start_ns = time.monotonic_ns()
        driver.publish(fix)
        while fix.header.stamp.nanosec not in arrived_ns and time.monotonic_ns() < start_ns + 1e9:
            executor.spin_once(0.1)
        return (arrived_ns.pop(fix.header.stamp.nanosec, np.inf) - start_ns) / 1e6

    deadline_s = time.monotonic() + PATIENCE_S
    while max(map(round_trip_ms, drivers)) == np.inf or reasons[-1:] != [verdict]:
        if time.monotonic() > deadline_s:
            sys.exit("The gate or the relay did not answer.")
    reasons.clear()
    trips_ms = []
    for pause_s in np.random.default_rng(0).uniform(0, 0.01, (int(count), 2)):
        for driver, seconds in zip(drivers, pause_s, strict=True):
            time.sleep(seconds)
            trips_ms.append(round_trip_ms(driver))
    if set(reasons) != {verdict}:
        sys.exit(f"The gate did not stay {verdict}.")

    start_s, start_cpu_s = time.monotonic(), _usage(gate_pid)[0]
    for _ in range(50):
        round_trip_ms(drivers[0])
        time.sleep(0.1)
    cpu_s, memory_mb = _usage(gate_pid)
    cpu_percent = 100 * (cpu_s - start_cpu_s) / (time.monotonic() - start_s)
    quantiles = np.percentile(np.reshape(trips_ms, (-1, 2)), [50, 99], axis=0, method="nearest")
    print(*quantiles.ravel(), cpu_percent, memory_mb)


def _usage(pid: str) -> tuple[float, float]:
    """A process's CPU seconds and resident megabytes."""
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(stat[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


if __name__ == "__main__":
    {"center": center, "probe": probe}[sys.argv[1]](*sys.argv[2:])
