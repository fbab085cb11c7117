"""A center and its senders on two hosts: network namespaces joined by a faulty link."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from center_support import LIAR

from lvs_ros.nodes.processes import node_command
from lvs_ros.recordings.bags import read_messages

FIELD = """
import sys
from rclpy.node import Node
from center_support import Field, lying
from lvs_ros.nodes.running import ros_session, spin
with ros_session([]):
    node = Node("field")
    Field(node, lying(600), sys.argv[1])
    spin(node)
"""


def shell(*words):
    subprocess.run(" ".join(words).split(), check=True, capture_output=True)


@pytest.fixture
def hosts():
    """Two command prefixes. The hosts reach each other and nothing else."""
    if not (shutil.which("ip") and shutil.which("nft")):
        pytest.skip("needs iproute2 and nftables")
    names = [f"lvs-{role}-{os.getpid()}" for role in ("center", "field")]
    with ExitStack() as stack:
        for name in names:
            try:
                shell("ip netns add", name)
            except subprocess.CalledProcessError:
                pytest.skip("needs the privilege to make network namespaces")
            stack.callback(shell, "ip netns delete", name)
        shell(f"ip -n {names[0]} link add wire type veth peer name wire netns {names[1]}")
        for number, name in enumerate(names, 1):
            shell(f"ip -n {name} address add 192.0.2.{number}/24 dev wire")
            shell(f"ip -n {name} link set wire up")
            shell(f"ip -n {name} link set lo up")
        yield [["ip", "netns", "exec", name] for name in names]


def test_loss_and_a_partition_are_no_attack_and_heal(ros, lab, hosts, tmp_path):
    center_host, field_host = hosts
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_PROFILES_FILE")} | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",  # shared memory would go around the link
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
    }
    bag = tmp_path / "bag"
    command = node_command("processing_center", {"model": lab.model, "keys": lab.keys})
    center = ros.run(*center_host, *command, env=environment)
    ros.wait_until(lambda: "Ready" in ros.log(center))
    ros.run(*field_host, sys.executable, "-c", FIELD, lab.keys, env=environment)
    ros.run(
        *center_host, sys.executable, "-m", "lvs_ros.cli", "record", "--out", bag, env=environment
    )
    ros.wait_until(lambda: any(bag.glob("*.mcap")))

    def lose(percent):
        rules = (
            "flush ruleset; table inet link { chain in { type filter hook input priority 0; "
            f'iifname "wire" numgen random mod 100 lt {percent} drop; }}; }}'
        ).replace("numgen random mod 100 lt 100", "")
        for host in hosts:
            subprocess.run([*host, "nft", rules], check=True)

    def published(kind):
        ros.spin_for(0.3)
        package = "diagnostic_msgs" if kind == "DiagnosticArray" else "lvs_ros"
        return [message for _, _, message in read_messages(bag, f"{package}/msg/{kind}")]

    def judged_rightly_for(windows):
        start = len(published("Verifications"))

        def right():
            new = published("Verifications")[start:]
            said = {pair for m in new for pair in zip(m.vehicle, m.verdict, strict=True)}
            return len(new) >= windows and {("car1", "verified"), (LIAR, "rejected")} <= said

        ros.wait_until(right, "right verdicts")

    judged_rightly_for(1)
    lose(20)
    judged_rightly_for(20)
    ros.wait_until(lambda: any(0 < sum(m.rsu_alive) < 4 for m in published("Attacks")[-15:]))

    def inputs_are(message):
        parts = [status for array in published("DiagnosticArray") for status in array.status]
        return [part.message for part in parts if part.name.endswith(": inputs")][-1:] == [message]

    lose(100)
    ros.wait_until(lambda: inputs_are("claims and reports have stopped"))
    ros.spin_for(float(os.environ.get("LVS_TEST_PARTITION_S", 0)))
    lose(0)
    ros.wait_until(lambda: inputs_are("receiving"))
    ros.wait_until(lambda: all(published("Attacks")[-1].rsu_alive))
    judged_rightly_for(1)
    for message in published("Attacks"):
        assert not any(message.rsu_jammed)
        assert {
            v
            for v, a in zip(message.vehicle, message.attack, strict=True)
            if a in ("spoofing", "jamming")
        } <= {LIAR}
