"""A whole site on six hosts. Only the radio channel and the satellites are simulated."""

import os
import re
import sys
import time
from contextlib import ExitStack, closing

import numpy as np
from course_support import CALM, PHASES, SITE, course_model, fix, signal_dbm
from lab_support import SECOND, START, Card, GnssMouse, Network, eventually, ip, radiotap, site_file

from lvs_ros.nodes.processes import node_command
from lvs_ros.security import issue
from lvs_ros.sensors.wifi.interfaces import find_interface

# The test's own node is held to loopback, where it cannot see the bridge's graph.
LISTENER = """
import rclpy
from lvs_ros.msg import Verifications

def show(message):
    for entry in zip(message.vehicle, message.verdict, message.reason):
        print(*entry)

rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(Verifications, "/lvs/verifications", show, 100)
rclpy.spin(node)
"""


LIE_M = [-240.0, 180.0]
"""Far enough that the claim is nowhere near the true place's twin, at any point of the lap."""


class Field:
    """Hosts on a bridge in the current network, with their cards, receivers and the air between."""

    def __init__(self, stack):
        ip("link", "add", "lan", "type", "bridge", "mcast_snooping", "0")
        ip("address", "add", "10.9.0.1/24", "dev", "lan")
        ip("link", "set", "lan", "up")
        self.hosts, self.cards, self.mice = {}, {}, {}
        for number, name in enumerate([*SITE.rsu_ids, *PHASES], 2):
            host = self.hosts[name] = stack.enter_context(closing(Network()))
            ip("link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", host.path)
            ip("link", "set", name, "master", "lan", "up")
            with host.entered():
                ip("address", "add", f"10.9.0.{number}/24", "dev", "eth0")
                ip("link", "set", "eth0", "up")
                self.cards[name] = Card("wlan1")
                stack.callback(self.cards[name].unplug)
                if name in PHASES:
                    self.mice[name] = stack.enter_context(closing(GnssMouse(2947)))
        # DDS looks for interfaces once, at its start, and passes over those without a carrier.
        eventually(lambda: find_interface("lan").linked)
        for host in self.hosts.values():
            with host.entered():
                eventually(lambda: find_interface("eth0").linked)
        self._generator, self._fixed_ns = np.random.default_rng(1), 0

    def start_laps(self):
        """Every run drives the same stretch, whatever the time of day."""
        self._shift_ns = START - time.time_ns()
        for car in PHASES:
            self.cards[car].sent()

    def step(self):
        now_ns = time.time_ns() + self._shift_ns
        for car in PHASES:
            for packet in self.cards[car].sent():
                for number, rsu in enumerate(SITE.rsu_ids):
                    signal = int(signal_dbm(number, car, now_ns, self._generator, CALM))
                    self.cards[rsu].hear(radiotap(packet[packet[2] :], signal))
        if now_ns - self._fixed_ns > SECOND // 4:
            self._fixed_ns = now_ns
            for car, receiver in self.mice.items():
                receiver.fix(*map(float, fix(car, now_ns, self._generator, CALM)))


def lan_environment():
    """DDS over the bridge: neither held to loopback, nor through shared memory."""
    kept = {name: value for name, value in os.environ.items() if "PROFILES_FILE" not in name}
    return kept | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}


def test_the_liar_is_rejected_and_the_honest_vehicle_verified(own_network, ros, tmp_path):
    course_model().save(tmp_path / "site.model")
    nodes = [*(("rsu", rsu) for rsu in SITE.rsu_ids), *(("vehicle", car) for car in PHASES)]
    issue(tmp_path / "keys", [*nodes, ("center", "main")])
    common = {"site": site_file(tmp_path, window_s=SITE.window_s), "keys": tmp_path / "keys"}

    with ExitStack() as stack:
        field, processes = Field(stack), []
        listener = ros.run(sys.executable, "-u", "-c", LISTENER, env=lan_environment())
        center = node_command("processing_center", common | {"model": tmp_path / "site.model"})
        center = ros.run(*center, env=lan_environment())
        for role, name in nodes:
            own = (
                {"interface": "wlan1"}
                if role == "rsu"
                else {"beacon_interface": "wlan1", "source": "gpsd"}
            )
            own |= {"lie_m": LIE_M} if name == "car2" else {}
            with field.hosts[name].entered():
                command = node_command(role, {role: name} | common | own)
                processes.append(ros.run(*command, env=lan_environment()))

        for car in PHASES:
            ros.wait_until(field.cards[car].sent, f"the beacon of {car}")
        ros.wait_until(lambda: "Ready" in ros.log(center), "the center")
        field.start_laps()

        def verdicts(car):
            return re.findall(rf"^{car} (verified|rejected)", ros.log(listener), re.MULTILINE)

        def decided():
            field.step()
            # A starved gpsd passes on old fixes in a burst, which rejects for a while, as a jump.
            honest = verdicts("car1")[-10:] == ["verified"] * 10
            return honest and ros.log(listener).count("car2 rejected radio") >= 10

        ros.wait_until(decided, "ten right verdicts on each vehicle")

    assert set(verdicts("car2")) == {"rejected"}, ros.log(listener)
    for process in processes:
        with open(f"/proc/{process.pid}/status") as status:
            peak_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert peak_kb < 120_000
