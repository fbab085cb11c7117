"""Repeats and losses, from the 12-bit sequence numbers of 802.11 frames.

A sender keeps one counter for each receiver and priority of its QoS data, and one shared counter
for everything else (IEEE 802.11, "Duplicate detection and recovery"). Control frames and QoS
Null frames carry no number that can be relied on.
"""

from dataclasses import dataclass

from lvs_ros.sensors.wifi.frames import CONTROL, Frame, qos_offset

_MODULUS = 4096
_MEMORY = 256
"""Numbers remembered behind the newest. Retries inside a block acknowledgement come that late."""
_LONGEST_GAP = 1024
_LONGEST_SILENCE_NS = 10_000_000_000
"""After a longer gap or silence the sender may have restarted, so nothing is inferred."""
_TRUSTED_RUN = 3
"""Steps of exactly one that show a counter to be counting. Some senders randomise theirs."""
_MAX_COUNTERS = 64
_RETRY, _NO_DATA = 0x08, 0x40


@dataclass
class _Counter:
    newest: int
    time_ns: int
    seen: int = 1
    """Bit k is set if number `newest - k` arrived."""
    steps: int = 0


class SequenceTracker:
    """Follows the counters of one transmitter."""

    def __init__(self) -> None:
        self._counters: dict[bytes, _Counter] = {}

    def follow(self, frame: Frame, window_start_ns: int) -> tuple[bool, float | None]:
        """Whether the frame repeats one already heard, and how many it shows to have been lost.

        Only the share of a gap that falls in this window counts. A frame that fills an earlier
        gap gives -1, and one whose number says nothing gives None.
        """
        key = _counter_of(frame.content)
        if key is None:
            return False, None
        content = frame.content
        number, fragment = (content[22] | content[23] << 8) >> 4, content[22] & 0x0F
        retry = bool(content[1] & _RETRY)
        counter = self._counters.get(key)
        if counter is None or not 0 <= frame.time_ns - counter.time_ns <= _LONGEST_SILENCE_NS:
            return self._restart(key, number, frame.time_ns)

        ahead, behind = (number - counter.newest) % _MODULUS, (counter.newest - number) % _MODULUS
        if behind < _MEMORY and (retry or not behind):
            if counter.seen >> behind & 1:
                return retry and not fragment, None
            counter.seen |= 1 << behind
            return False, -1.0 if counter.steps >= _TRUSTED_RUN else None
        if ahead > _LONGEST_GAP:
            return self._restart(key, number, frame.time_ns)

        lost = ahead - 1.0
        if counter.time_ns < window_start_ns <= frame.time_ns:
            share = (frame.time_ns - window_start_ns) / (frame.time_ns - counter.time_ns)
            lost = min(lost, float(int(ahead * share)))
        counter.seen = (counter.seen << ahead | 1) & (1 << _MEMORY) - 1
        counter.newest, counter.time_ns = number, frame.time_ns
        counter.steps += ahead == 1
        return False, lost if counter.steps >= _TRUSTED_RUN else None

    def _restart(self, key: bytes, number: int, time_ns: int) -> tuple[bool, None]:
        if len(self._counters) >= _MAX_COUNTERS and key not in self._counters:
            del self._counters[min(self._counters, key=lambda k: self._counters[k].time_ns)]
        self._counters[key] = _Counter(number, time_ns)
        return False, None


def _counter_of(content: bytes) -> bytes | None:
    if content[0] >> 2 & 3 == CONTROL:
        return None
    qos = qos_offset(content)
    if qos is None:
        return b""
    if content[0] & _NO_DATA or len(content) <= qos:
        return None
    to_group = content[4] & 1
    return b"" if to_group else content[4:10] + bytes([content[qos] & 0x0F])
