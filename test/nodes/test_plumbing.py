import math
import signal
import sys
import time
from pathlib import Path

import pytest
from pydantic import Field
from rclpy.node import Node
from rclpy.parameter import Parameter
from ros_support import values
from std_msgs.msg import Int32

from lvs_ros.errors import InputError
from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import WARN, Diagnostics, Status
from lvs_ros.nodes.parameters import declare_settings
from lvs_ros.nodes.processes import private_domain
from lvs_ros.settings import Settings


class Arm(Settings):
    offset_m: tuple[float, float] = Field((0.0, 0.0), description="Offset.")


class Example(Settings):
    id: str = Field(description="Name.")
    hold_s: float = Field(30.0, ge=0, allow_inf_nan=True, description="How long.")
    count: int = Field(3, ge=1, le=9, description="How many.")
    file: Path | None = Field(None, description="A file.")
    names: tuple[str, ...] = Field((), description="Names.")
    arm: Arm = Arm()


class Configured(Node):
    def __init__(self, **options):
        super().__init__("configured", **options)
        self.settings = declare_settings(self, Example)


def test_parameters_take_what_people_type(ros):
    node = ros.add(Configured, id=7, hold_s=5, file="", **{"arm.offset_m": [1, 2], "other": 1})
    assert node.settings == Example(id="7", hold_s=5.0, arm=Arm(offset_m=(1.0, 2.0)))
    assert node.get_parameter("hold_s").value == 5.0
    assert ros.add(Configured, name="b", id="a", hold_s=math.inf).settings.hold_s == math.inf


def test_parameters_are_described_and_read_only(ros):
    node = ros.add(Configured, id="a")
    descriptor = node.describe_parameter("count")
    assert descriptor.description == "How many."
    assert (descriptor.integer_range[0].from_value, descriptor.integer_range[0].to_value) == (1, 9)
    assert not node.set_parameters([Parameter("count", value=4)])[0].successful


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({}, "parameter id"), ({"id": "a", "count": 10}, "parameter count"), ({"hold": 1}, "hold_s")],
)
def test_bad_parameters_are_named(ros, parameters, message):
    with pytest.raises(InputError, match=message):
        ros.add(Configured, **parameters)


def test_diagnostics_tick_without_a_clock(ros):
    node = ros.add(Configured, id="a", namespace="/site", use_sim_time=True)
    Diagnostics(node, lambda: [Status("part", WARN, "so so", {"rate_hz": 1 / 3, "drops": 2})])
    latest = ros.diagnostics()
    status = ros.wait_until(lambda: latest.get("/site/configured: part"))
    assert (status.level, values(status)) == (WARN, {"rate_hz": "0.333333", "drops": "2"})


def test_a_drain_keeps_order_and_arrival_times(ros):
    drain = topics.drained_subscription(
        ros.node, Int32, "numbers", topics.reliable(topics.MAX_DEPTH)
    )
    publisher = ros.publisher(Int32, "numbers", topics.reliable(topics.MAX_DEPTH))
    before = time.time_ns()
    for number in range(topics.MAX_DEPTH):
        publisher.publish(Int32(data=number))
    after = time.time_ns()
    ros.spin_for(0.05)  # the executor must take none of them
    taken = []
    ros.wait_until(lambda: taken.extend(drain.take()) or len(taken) == topics.MAX_DEPTH)
    assert [message.data for message, _ in taken] == list(range(topics.MAX_DEPTH))
    assert before <= taken[0][1] <= after


def test_private_domains_differ():
    with private_domain() as first, private_domain() as second:
        assert first != second


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_node_cleanly(ros, stop):
    program = """
from rclpy.node import Node
from lvs_ros.nodes.running import run_node, steady_timer
class Quiet(Node):
    def __init__(self):
        super().__init__("quiet")
        steady_timer(self, 0.05, lambda: print("spinning", flush=True))
    def destroy_node(self):
        print("closed")
        super().destroy_node()
run_node(Quiet)
"""
    child = ros.run(sys.executable, "-c", program)
    ros.wait_until(lambda: "spinning" in ros.log(child))
    child.send_signal(stop)
    assert ros.finish(child) == 0
    assert set(ros.log(child).split()) == {"spinning", "closed"}


def test_each_node_refuses_to_start_unconfigured_in_one_line(ros):
    nodes = {
        "rsu": "rsu",
        "vehicle": "vehicle",
        "gnss_gate": "vehicle",
        "processing_center": "keys",
    }
    for child, missing in [(ros.start(node), missing) for node, missing in nodes.items()]:
        assert ros.finish(child) == 1
        (line,) = ros.log(child).splitlines()
        assert f"parameter {missing}" in line


def test_a_signal_that_lands_in_a_destructor_still_ends_the_node(ros):
    program = """
import signal
from rclpy.node import Node
from lvs_ros.nodes.running import run_node
class Unlucky:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def make():
    Unlucky()
    return Node("quiet")
run_node(make)
"""
    assert ros.finish(ros.run(sys.executable, "-c", program)) == 0
