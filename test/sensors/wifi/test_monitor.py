import socket
import subprocess
import sys
import time

import pytest
from lab_support import CAR1, CAR2, STRANGER, Card, dot11, eventually, ip, radiotap

from lvs_ros.sensors.health import ERROR, OK, SourceDown
from lvs_ros.sensors.wifi.beacon import Beacon
from lvs_ros.sensors.wifi.monitor import BYSTANDER_SAMPLE, MAX_FILTERED, MonitorCard


def test_the_kernel_passes_vehicles_and_a_sample_of_bystanders(own_network):
    others = [bytes([2, 1, 0, 0, 0, n]) for n in range(MAX_FILTERED - 1)]
    card, monitor = Card(), MonitorCard("mon0", [*others, CAR1])
    before_ns, frames = time.time_ns(), monitor.read(0)
    ack = radiotap(b"\xd4\0\0\0" + CAR1)
    for number in range(800):
        packet = radiotap(dot11(CAR1, number))
        long_header = packet[:2] + b"\x10\x01" + packet[4:16] + bytes(256) + packet[16:]
        for heard in (long_header, radiotap(dot11(CAR2, number)), ack):
            card.hear(heard)
        frames += monitor.read(0)
    senders = [frame.transmitter for frame in frames]
    assert senders.count(CAR1) == 800
    # The kernel draws these unseeded: 100 on average, with a standard deviation of 9.4.
    assert senders.count(CAR2) == pytest.approx(800 / BYSTANDER_SAMPLE, abs=75)
    assert monitor.drops.keys() <= {"no_transmitter"}
    assert before_ns <= frames[0].time_ns <= frames[-1].time_ns <= time.time_ns()
    monitor.close()
    card.unplug()


def test_an_overflowing_socket_is_counted(own_network):
    card, monitor = Card(), MonitorCard("mon0", None)
    monitor.read(0)
    for _ in range(8000):
        card.hear(radiotap(dot11(STRANGER, body=bytes(1400))))
    assert len(monitor.read(0) + monitor.read(0)) + monitor.drops["overflow"] == 8000
    assert monitor.drops["overflow"]
    monitor.close()
    card.unplug()


def test_each_fault_names_its_cure(own_network):
    managed, down = Card("wlan0", monitor=False), Card("mon0")
    ip("link", "set", "mon0", "down")
    cures = {"wlan0": "set type monitor", "mon0": "ip link set mon0 up", "wlan7": "wlan0, mon0"}
    for name, cure in cures.items():
        with pytest.raises(SourceDown, match=cure):
            MonitorCard(name, None).read(0)
    ip("link", "set", "mon0", "up")
    code = "from lvs_ros.sensors.wifi.monitor import *; MonitorCard('mon0', None).read(0)"
    command = ["setpriv", "--bounding-set=-net_raw", sys.executable, "-c", code]
    assert "need CAP_NET_RAW" in subprocess.run(command, capture_output=True, text=True).stderr
    managed.unplug()
    down.unplug()


def test_an_injected_beacon_is_a_frame_that_an_rsu_can_count(own_network):
    beacon = Beacon("car0", None, mac=CAR1)
    beacon.send()
    assert beacon.health().level == ERROR
    sender, receiver, monitor = Card("car0"), Card("mon0"), MonitorCard("mon0", [CAR1])
    own = MonitorCard("car0", [CAR1])
    assert monitor.read(0) + own.read(0) == []
    for _ in range(3):
        beacon.send()
    for packet in sender.sent():
        receiver.hear(radiotap(packet[packet[2] :]))
    heard = [(frame.transmitter, frame.content[22] >> 4) for frame in monitor.read(0)]
    assert heard == [(CAR1, 0), (CAR1, 1), (CAR1, 2)]
    assert own.read(0) == []
    assert beacon.health().level == OK
    for close in (beacon.close, monitor.close, own.close, sender.unplug, receiver.unplug):
        close()


def test_a_managed_interface_gets_a_udp_broadcast_and_no_other_does(own_network):
    named, other = Card("wlan0", monitor=False), Card("eth0", monitor=False)
    ip("address", "add", "10.1.0.1/24", "dev", "wlan0")
    ip("address", "add", "10.2.0.1/24", "dev", "eth0")
    ip("route", "add", "default", "dev", "eth0")
    beacon = Beacon("wlan0", None)
    eventually(lambda: beacon.send() or b"lvs1" in b"".join(named.sent()))
    assert b"lvs1" not in b"".join(other.sent())
    for close in (beacon.close, named.unplug, other.unplug):
        close()


def test_the_beacon_follows_a_card_into_monitor_mode(own_network):
    """An adapter that is plugged in again comes back as a client."""
    card, beacon = Card("wlan0", monitor=False), Beacon("wlan0", None, mac=CAR1)
    eventually(lambda: beacon.send() or beacon.health().level == OK)
    card.set_mode(monitor=True)
    card.sent()
    beacon.send()
    assert CAR1 in [packet[22:28] for packet in card.sent()]
    beacon.close()
    card.unplug()


def test_a_beacon_on_a_card_that_has_joined_no_network_is_a_fault(own_network):
    ip("link", "add", "wlan0", "up", "type", "veth")  # whose other end stays down
    beacon = Beacon("wlan0", None)
    eventually(lambda: beacon.send() or "has joined no network" in beacon.health().message)
    assert beacon.health().level == ERROR


def test_a_named_address_gets_udp():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(30)
        beacon = Beacon(None, *listener.getsockname())
        beacon.send()
        assert listener.recv(100).startswith(b"lvs1")
        beacon.close()
