"""`lvs monitor` on a live graph."""

import os
import pty
import signal
import time

import pytest
from verdict_samples import signed, window

from lvs_ros.security import Signer, issue, node_keys

pytest.importorskip("rclpy")
from lvs_ros.msg import Attacks, Verifications
from lvs_ros.nodes.diagnostics import WARN, Diagnostics, Status

HOSTILE = "[/b]\x1b]0;x\x07"
SHOWN = r"[/b]\x1b]0;x\x07"


def center(ros, namespace=""):
    """A function that publishes a window's two messages."""
    verifications = ros.publisher(Verifications, f"{namespace}/lvs/verifications")
    attacks = ros.publisher(Attacks, f"{namespace}/lvs/attacks")
    return lambda pair: (
        verifications.publish(pair[0]),
        attacks.publish(pair[1]),
        ros.spin_for(0.1),
    )


def test_off_a_terminal_it_logs_its_own_sites_signed_verdicts_and_warnings(ros, tmp_path):
    import rclpy

    issue(tmp_path, [("center", "center"), ("vehicle", "car1")])
    signer = Signer(node_keys(tmp_path, "center", None, False))
    monitor = ros.lvs("monitor", "--namespace", "/a", "--keys", tmp_path / "vehicle-car1.key")
    for site in ("a", "ab"):
        node = ros.adopt(rclpy.create_node("rsu", namespace=site, context=ros.context))
        Diagnostics(node, lambda site=site: [Status("source", WARN, f"unplugged at {site}.")])
    publish = center(ros, "/a")

    def shown():
        publish(signed(window(time.time_ns(), {"forged": "verified"}), Signer(None)))
        short = signed(window(time.time_ns(), {"short": "verified"}), signer)
        short[0].verdict = []
        publish([signer.sign(message) for message in short])
        publish(signed(window(time.time_ns(), {HOSTILE: "rejected"}, jammed=["east"]), signer))
        publish(signed(window(time.time_ns() - 3600 * 10**9, {"early": "verified"}), signer))
        wanted = ("rsu: source: unplugged at a.", "RSU east: jammed", "(unsigned)", "malformed")
        wanted += ("clock ahead",)
        return all(text in ros.log(monitor) for text in wanted)

    ros.wait_until(shown)
    monitor.send_signal(signal.SIGINT)
    assert ros.finish(monitor) == 0
    log = ros.log(monitor)
    assert log.count(f"{SHOWN}: rejected, attack spoofing (radio_mismatch)") == 1
    assert not [text for text in ("\x1b", "forged", "short", "early", "at ab.") if text in log]


def test_on_a_terminal_it_draws_a_screen_and_gives_the_cursor_back(ros):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with open(ours, "rb", 0) as screen, open(theirs, "wb", 0) as terminal:
        monitor = ros.lvs("monitor", stdout=terminal, env=os.environ | {"TERM": "xterm"})
        publish, output = center(ros), bytearray()

        def drawn(text):
            publish(signed(window(time.time_ns(), {HOSTILE: "rejected"}), Signer(None)))
            output.extend(screen.read(2**20) or b"")
            return text.encode() in output

        ros.wait_until(lambda: drawn("Recent attacks") and drawn(SHOWN))
        monitor.terminate()
        ros.wait_until(lambda: drawn("\x1b[?25h"), "the cursor")
    assert b"\x1b]0;" not in output


def test_a_bad_namespace_is_named(ros):
    monitor = ros.lvs("monitor", "--namespace", "site one")
    assert ros.finish(monitor) == 2
    assert "--namespace" in ros.log(monitor)
    assert "Traceback" not in ros.log(monitor)
