"""Frames from a card in monitor mode, through a raw socket with a kernel filter."""

import ctypes
import socket
import struct
from collections.abc import Collection

from lvs_ros.sensors.health import SourceDown
from lvs_ros.sensors.wifi.frames import Frame, FrameDecoder
from lvs_ros.sensors.wifi.interfaces import packet_socket, require_up
from lvs_ros.sensors.wifi.radio_headers import RADIOTAP

BYSTANDER_SAMPLE = 8
"""The kernel passes one in this many of other people's frames. They give the noise floor, and
show whether the card's readings are sane while no vehicle is near."""
MAX_FILTERED = 200
"""With more addresses the filter would outgrow a socket's option memory."""
_MAX_FRAME_BYTES = 16_384
_MAX_FRAMES_PER_READ = 5000
_BUFFER_BYTES = 4 << 20
_ETH_P_ALL, _SO_ATTACH_FILTER, _SO_TIMESTAMPNS = 3, 26, 35
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_TIMESPEC = struct.Struct("ll")

# Classic BPF, as in linux/filter.h.
_LOAD_WORD, _LOAD_BYTE, _LOAD_WORD_AT_X, _LOAD_HALF_AT_X = 0x20, 0x30, 0x40, 0x48
_SHIFT_LEFT, _OR_X, _AND, _TO_X, _IF_EQUAL, _RETURN = 0x64, 0x4C, 0x54, 0x07, 0x15, 0x06
_PACKET_TYPE, _RANDOM = 0xFFFFF004, 0xFFFFF038


def kernel_filter(addresses: Collection[bytes] | None) -> bytes:
    """A program that passes received frames from `addresses`, or from anyone if that is None."""
    accept, refuse = (_RETURN, 0, 0, _MAX_FRAME_BYTES), (_RETURN, 0, 0, 0)
    program = [(_LOAD_WORD, 0, 0, _PACKET_TYPE), (_IF_EQUAL, 0, 1, socket.PACKET_OUTGOING), refuse]
    if addresses is not None and len(addresses) <= MAX_FILTERED:
        # X becomes the radiotap header's length, which is little-endian. The sender is at X + 10.
        program += [(_LOAD_BYTE, 0, 0, 3), (_SHIFT_LEFT, 0, 0, 8), (_TO_X, 0, 0, 0)]
        program += [(_LOAD_BYTE, 0, 0, 2), (_OR_X, 0, 0, 0), (_TO_X, 0, 0, 0)]
        for high, low in (struct.unpack("!IH", address) for address in addresses):
            program += [(_LOAD_WORD_AT_X, 0, 0, 10), (_IF_EQUAL, 0, 3, high)]
            program += [(_LOAD_HALF_AT_X, 0, 0, 14), (_IF_EQUAL, 0, 1, low), accept]
        program += [(_LOAD_WORD, 0, 0, _RANDOM), (_AND, 0, 0, BYSTANDER_SAMPLE - 1)]
        program += [(_IF_EQUAL, 1, 0, 0), refuse]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, accept])


class MonitorCard:
    """Opens its socket when it can, and again after the adapter has been unplugged."""

    def __init__(self, interface: str, addresses: Collection[bytes] | None) -> None:
        self.name = interface
        self._decoder = FrameDecoder()
        self.drops = self._decoder.drops
        self._program = kernel_filter(addresses)
        self._socket: socket.socket | None = None

    def read(self, now_ns: int) -> list[Frame]:
        """The frames that wait, stamped by the kernel. Never blocks."""
        frames = []
        try:
            source = self._socket or self._open()
            for _ in range(_MAX_FRAMES_PER_READ):
                try:
                    packet, stamps, flags, _ = source.recvmsg(_MAX_FRAME_BYTES, 64)
                except BlockingIOError:
                    break
                seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2])
                time_ns, cut = seconds * 10**9 + nanoseconds, flags & socket.MSG_TRUNC
                if frame := self._decoder.decode(time_ns, RADIOTAP, packet, cut):
                    frames.append(frame)
            _, missed = struct.unpack("II", source.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        except OSError as error:
            self.close()
            raise SourceDown(f"{self.name} stopped: {error.strerror}. Waiting for it.") from error
        if missed:
            self.drops["overflow"] += missed
        return frames

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _open(self) -> socket.socket:
        require_up(self.name, monitor=True)
        self._socket = source = packet_socket()
        program = ctypes.create_string_buffer(self._program)
        pointer = struct.pack("HP", len(self._program) // 8, ctypes.addressof(program))
        source.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)
        source.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        source.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        source.bind((self.name, _ETH_P_ALL))
        return source
