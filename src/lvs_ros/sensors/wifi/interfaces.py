"""What Linux says about a network interface. None of it needs privileges."""

import fcntl
import socket
import struct
from dataclasses import dataclass

from lvs_ros.sensors.health import SourceDown

NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}$"
_SIOCGIFFLAGS, _SIOCGIFHWADDR = 0x8913, 0x8927
_IFF_UP, _IFF_RUNNING = 0x1, 0x40
_ARPHRD_RADIOTAP = 803


@dataclass(frozen=True)
class Interface:
    name: str
    up: bool
    linked: bool
    """It has a carrier. A client that has joined no network has none."""
    monitor: bool
    mac: bytes


def find_interface(name: str) -> Interface:
    """Raises `SourceDown` if there is none of that name."""
    request = struct.pack("16s24x", name.encode())
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            (flags,) = struct.unpack_from("16xH", fcntl.ioctl(probe, _SIOCGIFFLAGS, request))
            kind, mac = struct.unpack_from("16xH6s", fcntl.ioctl(probe, _SIOCGIFHWADDR, request))
    except OSError as error:
        present = ", ".join(name for _, name in socket.if_nameindex())
        raise SourceDown(
            f"There is no interface {name}. Plug the adapter in, or name one of: {present}."
        ) from error
    up, linked = bool(flags & _IFF_UP), bool(flags & _IFF_RUNNING)
    return Interface(name, up, linked, kind == _ARPHRD_RADIOTAP, mac)


def require_up(name: str, monitor: bool = False) -> Interface:
    """Raises `SourceDown`, with the commands that mend it, unless the interface is ready."""
    interface = find_interface(name)
    if monitor and not interface.monitor:
        raise SourceDown(
            f"{name} is not in monitor mode. Run: sudo ip link set {name} down && "
            f"sudo iw dev {name} set type monitor && sudo ip link set {name} up && "
            f"sudo iw dev {name} set channel N"
        )
    if not interface.up:
        raise SourceDown(
            f"{name} is down. Run: sudo ip link set {name} up "
            "(after `sudo rfkill unblock wifi`, if that names RF-kill)"
        )
    return interface


def require_sending(name: str) -> Interface:
    """As `require_up`. Without a carrier the kernel takes packets, and silently drops them."""
    interface = require_up(name)
    if not (interface.monitor or interface.linked):
        raise SourceDown(f"{name} has joined no network. Connect it, or put it in monitor mode.")
    return interface


def packet_socket() -> socket.socket:
    """A raw socket that receives nothing until it is bound."""
    try:
        return socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    except PermissionError as error:
        raise SourceDown(
            "Raw sockets need CAP_NET_RAW. Grant it with AmbientCapabilities=CAP_NET_RAW in a "
            "systemd unit, or with setpriv; see Privileges in docs/lab.md."
        ) from error
