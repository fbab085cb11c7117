"""Small frames at a steady rate, so that RSUs have something to measure."""

import ipaddress
import socket
import struct

from lvs_ros.sensors.health import ERROR, OK, SourceDown, Status
from lvs_ros.sensors.wifi.interfaces import (
    Interface,
    find_interface,
    packet_socket,
    require_sending,
)
from lvs_ros.sensors.wifi.tally import vehicle_addresses
from lvs_ros.site import Site

DISCARD_PORT = 9
_BROADCAST = b"\xff" * 6
# Radiotap: a rate of 6 Mb/s, which every band has; no acknowledgement; keep our sequence number.
_RADIOTAP = struct.pack("<BBHIBxH", 0, 0, 12, 1 << 2 | 1 << 15, 12, 0x0008 | 0x0010)
_SNAP_EXPERIMENTAL = bytes.fromhex("aaaa03000000 88b5")


def beacon_frame(transmitter: bytes, count: int) -> bytes:
    """A broadcast 802.11 data frame, from its MAC header on."""
    addresses = _BROADCAST + transmitter + _BROADCAST
    header = b"\x08\0\0\0" + addresses + struct.pack("<H", count % 4096 << 4)
    return header + _SNAP_EXPERIMENTAL + _payload(count)


def _payload(count: int) -> bytes:
    return struct.pack("!4sQ", b"lvs1", count)


def own_addresses(site: Site, vehicle: str) -> list[bytes]:
    return [mac for mac, owner in vehicle_addresses(site).items() if owner == vehicle]


def address_health(site: Site, vehicle: str, interface: str) -> Status:
    """Whether RSUs will take what this interface sends for this vehicle's."""
    try:
        card = find_interface(interface)
    except SourceDown as down:
        return Status("address", ERROR, str(down))
    own = own_addresses(site, vehicle)
    if not own:
        message = f"The site file gives {vehicle} no MAC address, so no RSU reports it."
        return Status("address", ERROR, f"{message} {interface} has {card.mac.hex(':')}.")
    if card.monitor or card.mac in own:
        return Status("address", OK, f"{interface} sends from an address of {vehicle}.")
    message = (
        f"{interface} has the MAC address {card.mac.hex(':')}, which the site file does not give "
        f"to {vehicle}, so no RSU reports it. Add it there, or pin the address: some adapters "
        "take a new one at each boot."
    )
    return Status("address", ERROR, message)


class Beacon:
    """Sends only where it is told to.

    An interface in monitor mode gets raw broadcast frames from `mac`, or else from its own
    address. Any other gets UDP, to `address` or else as a broadcast on that interface alone.
    """

    def __init__(
        self,
        interface: str | None,
        address: str | None,
        port: int = DISCARD_PORT,
        mac: bytes | None = None,
    ) -> None:
        if not interface and not address:
            raise ValueError("A beacon needs an interface or an address.")
        self._interface, self._address, self._port = interface, address, port
        self._mac = mac
        self._socket: socket.socket | None = None
        self._card: Interface | None = None
        self._sent = 0
        self._failure = ""

    def send(self) -> None:
        """Send one. A failure shows in `health`, and the next call tries anew."""
        try:
            card = require_sending(self._interface) if self._interface else None
            if card != self._card:  # a UDP socket would outlive a change of mode, and send nothing
                self.close()
            self._card = card
            sender = self._socket or self._open(card)
            if card and card.monitor:
                sender.send(_RADIOTAP + beacon_frame(self._mac or card.mac, self._sent))
            else:
                target = self._address or "255.255.255.255"
                sender.sendto(_payload(self._sent), (target, self._port))
        except (OSError, SourceDown) as error:
            self._failure = str(error)
            self.close()
        else:
            self._sent, self._failure = self._sent + 1, ""

    def health(self) -> Status:
        where = f"to {self._address}" if self._address else f"on {self._interface}"
        values = {"sent": self._sent}
        if self._failure:
            return Status("beacon", ERROR, f"Cannot send {where}: {self._failure}", values)
        return Status("beacon", OK, f"Sending {where}.", values)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _open(self, interface: Interface | None) -> socket.socket:
        if interface and interface.monitor:
            self._socket = packet_socket()
            self._socket.bind((interface.name, 0))
            return self._socket
        six = self._address and ipaddress.ip_address(self._address).version == 6
        family = socket.AF_INET6 if six else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        if interface:
            name = interface.name.encode()
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, name)
        return self._socket
