"""The `ros` fixture: a real ROS graph of the test's own, on loopback.

def test_something(ros):
    gate = ros.add(GnssGate, vehicle="car1")  # in this process, which is quick
    center = ros.start("processing_center", site=path)  # or in its own
    verdicts = ros.collect(Verifications, "/lvs/verifications")
    ros.publisher(Claim, "/lvs/claims").publish(claim)
    ros.wait_until(lambda: verdicts)
"""

import os
import sys
import time
from contextlib import ExitStack

import pytest

from lvs_ros.nodes.processes import Processes, loopback_environment, node_command, private_domain

# Set before anything imports rclpy or a message, and inherited by every child.
os.environ.update(loopback_environment(), ROS_PYTHON_CHECK_FIELDS="1")
os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)

PATIENCE_S = float(os.environ.get("LVS_TEST_PATIENCE_S", 240))
"""Long enough for a busy machine. A passing test never waits this long."""


class Graph:
    """`node` is the test's own node. Callbacks run only inside `wait_until` and `spin_for`."""

    def __init__(self, stack, folder):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self._stack, self._folder, self._logs = stack, folder, {}
        self.context = rclpy.Context()
        self.context.init(args=[])
        stack.callback(self.context.try_shutdown)
        self.executor = SingleThreadedExecutor(context=self.context)
        self._nodes = []
        stack.callback(self._destroy_nodes)
        self._processes = stack.enter_context(Processes(patience_s=2))
        self.node = self.adopt(rclpy.create_node("probe", context=self.context))

    def options(self, namespace=None, name=None, remap=None, **parameters):
        """The keyword arguments of `rclpy.node.Node` for a node on this graph."""
        arguments = node_command("", parameters, name, namespace, remap)
        return {"context": self.context, "cli_args": arguments[arguments.index("--ros-args") :]}

    def add(self, node_class, /, **parameters):
        """Make a node in this process. Its class must pass `**options` on to `Node`."""
        return self.adopt(node_class(**self.options(**parameters)))

    def adopt(self, node):
        self.executor.add_node(node)
        self._nodes.append(node)
        return node

    def remove(self, node):
        self._nodes.remove(node)
        self.executor.remove_node(node)
        node.destroy_node()

    def start(self, module, /, namespace=None, name=None, remap=None, **parameters):
        """Start `lvs_ros.nodes.<module>` as a process."""
        return self.run(*node_command(module, parameters, name, namespace, remap))

    def lvs(self, *arguments, **options):
        """Start an `lvs` command as a process."""
        return self.run(sys.executable, "-m", "lvs_ros.cli", *arguments, **options)

    def run(self, *command, **options):
        """Start any process. It is killed when the test ends; `log` gives its output."""
        path = self._folder / f"process{len(self._logs)}.log"
        with path.open("wb") as log:
            child = self._processes.start(
                list(map(str, command)), **{"stdout": log, "stderr": log, **options}
            )
        self._logs[child] = path
        return child

    def log(self, process):
        return self._logs[process].read_text(errors="replace")

    def finish(self, process):
        """Wait for a process to end, and give its exit code."""
        self.wait_until(lambda: process.poll() is not None, "the process to end")
        return process.returncode

    def collect(self, kind, topic, qos=10_000):
        """A list that fills with the topic's messages; reliable, unless `qos` says otherwise."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def publisher(self, kind, topic, qos=1000, subscribers=1):
        """A publisher that has found that many subscribers."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.wait_until(
            lambda: publisher.get_subscription_count() >= subscribers, f"a subscriber of {topic}"
        )
        return publisher

    def diagnostics(self):
        """A dict that holds the latest status of each name, as `"/node: part"`."""
        from diagnostic_msgs.msg import DiagnosticArray

        latest = {}
        self.node.create_subscription(
            DiagnosticArray,
            "/diagnostics",
            lambda a: latest.update({s.name: s for s in a.status}),
            100,
        )
        return latest

    def wait_until(self, condition, what="the condition", timeout_s=PATIENCE_S):
        """Spin until `condition()` gives something true, and return that."""
        deadline = time.monotonic() + timeout_s
        while not (result := condition()):
            if time.monotonic() > deadline:
                logs = "\n".join(f"--- {p.args}\n{self.log(p)[-3000:]}" for p in self._logs)
                pytest.fail(f"Gave up waiting for {what}.\n{logs}")
            self.executor.spin_once(timeout_sec=0.02)
        return result

    def spin_for(self, seconds):
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= end)

    def _destroy_nodes(self):
        for node in self._nodes[::-1]:
            self.remove(node)
        self.executor.shutdown()


def values(status):
    """A diagnostic status's key-value pairs as a dict."""
    return {pair.key: pair.value for pair in status.values}


@pytest.fixture
def ros(tmp_path_factory, monkeypatch):
    pytest.importorskip("rclpy")
    folder = tmp_path_factory.mktemp("ros")
    with ExitStack() as stack:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(stack.enter_context(private_domain())))
        monkeypatch.setenv("ROS_LOG_DIR", str(folder))
        monkeypatch.setenv("ROS_HOME", str(folder))
        yield Graph(stack, folder)
