"""An RSU's hardware side: turns what a card hears into one report per window."""

from collections import Counter
from pathlib import Path
from typing import Protocol

from lvs_ros.engine.traffic import Rows
from lvs_ros.sensors.health import ERROR, OK, WARN, SourceDown, Status
from lvs_ros.sensors.wifi.captures import Capture
from lvs_ros.sensors.wifi.frames import Frame
from lvs_ros.sensors.wifi.iw import ChannelSurvey, Tuning
from lvs_ros.sensors.wifi.presence import Presence
from lvs_ros.sensors.wifi.tally import Tally
from lvs_ros.site import Site

MAX_POLL_GAP_NS = 5_000_000_000
"""After a longer gap the clock has been stepped, or the host slept. Nothing was heard then."""
INVALID_READINGS = (
    "Every signal reading is missing, 0, -128 or positive, so this RSU sends no reports. "
    "The driver does not measure dBm in this mode: use another driver or adapter."
)


class Card(Protocol):
    name: str
    drops: Counter[str]

    def read(self, now_ns: int) -> list[Frame]:
        """What has arrived, without blocking. Raises `SourceDown`; a later call tries again."""

    def close(self) -> None: ...


class Receiver:
    """Reports a window only if the card was up for all of it and its readings can be trusted.

    Any other report would say "alive, and heard nothing", which is how jamming looks.
    """

    def __init__(
        self,
        site: Site,
        rsu: str,
        card: Card,
        survey: ChannelSurvey | None = None,
        list_transmitters: bool = False,
        since_ns: int = 0,
        tuning: Tuning | None = None,
    ) -> None:
        """`since_ns` is when the card began to listen, if that is not at the first poll."""
        self._window_ns = site.window_ns
        self._card, self._survey, self._tuning = card, survey, tuning
        self._tally = Tally(site, rsu)
        self._presence = Presence(site, list_transmitters)
        self._down: SourceDown | None = None
        self._detuned: SourceDown | None = None
        self._polled_ns, self._next_window = since_ns, 0
        self._listen_from(since_ns)

    def poll(self, now_ns: int) -> list[tuple[int, Rows]]:
        """The start time and rows of each window that has ended since the last call."""
        if not 0 <= now_ns - self._polled_ns <= MAX_POLL_GAP_NS:
            self._listen_from(now_ns)
        self._polled_ns = now_ns
        try:
            self._read(now_ns)
        except SourceDown as down:
            self._down = down
            self._listen_from(now_ns + 1)
            return []
        self._down = None
        ended = range(self._next_window, now_ns // self._window_ns)
        if not ended:
            return []
        for stale in self._tally.pending():
            if stale < ended.start:
                self._tally.close(stale)
        self._next_window = ended.stop
        channel = self._survey.read(now_ns) if self._survey else (None, None)
        closed = [(n * self._window_ns, self._tally.close(n, *channel)) for n in ended]
        reports = [(time_ns, rows) for time_ns, rows in closed if rows is not None]
        if self._tuning:
            self._detuned = self._tuning.fault(any(len(rows) > 1 for _, rows in reports), now_ns)
        return [] if self._detuned else reports

    def health(self, now_ns: int) -> list[Status]:
        level, message = OK, f"Listening on {self._card.name}."
        if down := self._down or self._detuned:
            level, message = down.level, str(down)
        elif self._tally.faulty:
            level, message = ERROR, INVALID_READINGS
        counts = self._tally.counts + self._card.drops
        values = {"samples": counts.pop("samples", 0)}
        values |= {f"dropped_{cause}": count for cause, count in sorted(counts.items())}
        return [Status("source", level, message, values), self._presence.health(now_ns)]

    def close(self) -> None:
        self._card.close()

    def _read(self, now_ns: int) -> None:
        drops = self._card.drops
        malformed, overflow = drops["malformed"], drops["overflow"]
        for frame in self._card.read(now_ns):
            self._presence.add(frame, self._tally.add(frame))
        if drops["malformed"] > malformed:
            self._tally.add_unreadable(now_ns)
        if drops["overflow"] > overflow:
            self._tally.add_overflow(now_ns - self._window_ns)
            self._tally.add_overflow(now_ns)

    def _listen_from(self, time_ns: int) -> None:
        self._next_window = -(-time_ns // self._window_ns)
        for window in self._tally.pending():
            self._tally.close(window)


class CaptureCard:
    """Plays a capture file at recorded speed, moved by whole windows to begin at `start_ns`."""

    def __init__(self, path: Path, start_ns: int, window_ns: int) -> None:
        self.name = path.name
        capture = Capture(path)
        self.drops = capture.decoder.drops
        self._frames = capture.frames()
        self._next = next((frame for frame in self._frames if frame.rss_dbm is not None), None)
        capture.require_dbm()
        self._window_ns = window_ns
        self._start_ns = self._end_ns = -(-start_ns // window_ns) * window_ns
        first_ns = self._next.time_ns if self._next else 0
        self._shift_ns = self._start_ns - first_ns // window_ns * window_ns
        self._ended = False

    def read(self, now_ns: int) -> list[Frame]:
        if self._ended:
            raise SourceDown(f"{self.name} has ended.", WARN)
        if now_ns < self._start_ns:
            raise SourceDown(f"{self.name} has not started yet.", OK)
        frames = []
        while self._next and (time_ns := self._next.time_ns + self._shift_ns) <= now_ns:
            if time_ns >= now_ns - MAX_POLL_GAP_NS:
                frames.append(self._next._replace(time_ns=time_ns))
            self._end_ns = max(self._end_ns, (time_ns // self._window_ns + 1) * self._window_ns)
            self._next = next(self._frames, None)
        self._ended = self._next is None and now_ns >= self._end_ns
        return frames

    def close(self) -> None:
        self._frames, self._next = iter(()), None
