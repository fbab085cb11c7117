"""A recording as a bag, and a bag as a recording. A message's log time is its arrival."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from lvs_ros import messages
from lvs_ros.engine.observations import Ints
from lvs_ros.engine.traffic import Rows, make_rows
from lvs_ros.errors import InputError
from lvs_ros.messages import CLAIMS_TOPIC, RSS_TOPIC, SITE_TOPIC, TOPIC_TYPES, TRUTH_TOPIC, wire
from lvs_ros.messages.fields import shared
from lvs_ros.progress import Progress
from lvs_ros.recordings.bags.reader import BagReader
from lvs_ros.recordings.bags.replayed import arrivals
from lvs_ros.recordings.bags.writer import BagWriter
from lvs_ros.recordings.recording import TRUTH, Recording
from lvs_ros.security import Checker, load_keys
from lvs_ros.settings import parse_settings
from lvs_ros.site import Site

_TOPICS = {TOPIC_TYPES[name]: name for name in (CLAIMS_TOPIC, RSS_TOPIC, SITE_TOPIC, TRUTH_TOPIC)}
_CLAIM, _REPORT, _SITE, _TRUTH = _TOPICS
_BYTES_PER_CHUNK = 2**21

Event = tuple[int, str, bytes]
"""Arrival time, relative topic and serialised message."""


class BagTraffic:
    """The inputs of one site in a bag, under whatever namespace or names they were recorded."""

    def __init__(
        self, path: Path, keys: str | Path | None, namespace: str | None, notes: list[str]
    ) -> None:
        self._bag = BagReader(path, notes)
        self._checker = Checker(load_keys(keys) if keys else None)
        self._prefix = None if namespace is None else f"/{namespace.strip('/')}/".replace("//", "/")
        self._malformed = 0

    def _wanted(self, topic: str, type_name: str) -> bool:
        return type_name in _TOPICS and (
            self._prefix is None or topic == self._prefix + _TOPICS[type_name]
        )

    def _messages(self, bag: BagReader, progress: Progress) -> Iterator[tuple[str, int, bytes]]:
        topics: dict[str, str] = {}
        for topic, type_name, log_ns, raw in arrivals(bag, self._wanted, progress):
            if topics.setdefault(type_name, topic) != topic:
                raise InputError(
                    f"{bag.path} holds more than one site: {topics[type_name]} and {topic}. Take "
                    "one out with `lvs convert --namespace`."
                )
            yield type_name, log_ns, raw
        if topics.keys().isdisjoint((_CLAIM, _REPORT)):
            where = f"{self._prefix or '/'}{CLAIMS_TOPIC} or {self._prefix or '/'}{RSS_TOPIC}"
            raise InputError(" ".join([f"{bag.path} has no message on {where}.", *bag.notes]))

    def site(self, progress: Progress) -> Site | None:
        """The first site that the bag carries. With keys, it must be signed."""
        for type_name, log_ns, raw in self._messages(BagReader(self._bag.path), progress):
            message = wire.deserialize(raw, _SITE) if type_name == _SITE else None
            if message and self._checker.accepts(message, log_ns):
                return parse_settings(Site, message.yaml, f"The site in {self._bag.path}")
        return None

    def chunks(self, site: Site, progress: Progress) -> Iterator[tuple[str, Rows]]:
        """Chunks of each table, with the table's name."""
        self._checker.drops.clear()
        pending: defaultdict[str, list[tuple[int, bytes]]] = defaultdict(list)
        sizes: Counter[str] = Counter()
        inputs = 0
        for type_name, log_ns, raw in self._messages(self._bag, progress):
            inputs += type_name in (_CLAIM, _REPORT)
            if type_name != _SITE:
                pending[type_name].append((log_ns, raw))
                sizes[type_name] += len(raw) + 64
                if sizes[type_name] > _BYTES_PER_CHUNK:
                    del sizes[type_name]
                    yield self._decode(type_name, pending.pop(type_name), site)
        for type_name, batch in pending.items():
            yield self._decode(type_name, batch, site)
        path, notes = self._bag.path, self._bag.notes
        if self._malformed:
            notes.append(f"{path}: {self._malformed:,} malformed messages are skipped.")
        if refused := self._checker.drops:
            causes = ", ".join(f"{count:,} {cause}" for cause, count in sorted(refused.items()))
            if refused.total() == inputs:
                raise InputError(f"{path}: no message passes these keys: {causes}.")
            notes.append(f"{path}: {refused.total():,} messages fail authentication: {causes}.")

    def _decode(
        self, type_name: str, batch: list[tuple[int, bytes]], site: Site
    ) -> tuple[str, Rows]:
        if type_name == _CLAIM:
            batch = [(ns, raw) for ns, raw in batch if self._checker.accepts_claim(raw, ns)]
            rows, malformed = messages.decode_claims([b[1] for b in batch], [b[0] for b in batch])
            self._malformed += malformed
            return "claims", rows
        decoded = [(ns, m) for ns, raw in batch if (m := wire.deserialize(raw, type_name))]
        self._malformed += len(batch) - len(decoded)
        if type_name == _REPORT:
            decoded = [(ns, report) for ns, report in decoded if self._checker.accepts(report, ns)]
            rows, malformed = messages.rss_rows(
                [d[1] for d in decoded], [d[0] for d in decoded], site.window_ns
            )
            self._malformed += malformed
            return "rss", rows
        labels = [
            m
            for _, m in decoded
            if len(m.vehicle) == len(m.attack) == len(m.latitude_deg) == len(m.longitude_deg)
        ]
        self._malformed += len(decoded) - len(labels)
        return "truth", make_rows(
            TRUTH,
            [m.time_ns for m in labels for _ in m.vehicle],
            vehicle=shared(list(chain.from_iterable(m.vehicle for m in labels))),
            latitude=np.concatenate([[], *(m.latitude_deg for m in labels)]),
            longitude=np.concatenate([[], *(m.longitude_deg for m in labels)]),
            attack=shared(list(chain.from_iterable(m.attack for m in labels))),
        )


def input_events(claims: Rows, rss: Rows, window_ns: int) -> Iterator[Event]:
    """Rows as unsigned serialised messages, in order of arrival."""
    reports = messages.report_messages(wire.message_class(_REPORT), rss, window_ns)
    return heapq.merge(
        _claim_events(claims),
        ((arrival_ns, RSS_TOPIC, wire.serialize(report)) for arrival_ns, report in reports),
        key=lambda event: event[0],
    )


def _claim_events(claims: Rows) -> Iterator[Event]:
    order = np.argsort(claims["received_ns"], kind="stable")
    for part in np.array_split(order, 1 + len(order) // 10_000):
        rows = claims[part]
        for ns, raw in zip(rows["received_ns"].tolist(), messages.encode_claims(rows), strict=True):
            yield ns, CLAIMS_TOPIC, raw


def _truth_events(truth: Rows) -> Iterator[Event]:
    order = np.argsort(truth["time_ns"], kind="stable")
    times_ns, starts = np.unique(truth["time_ns"][order], return_index=True)
    for time_ns, (start, stop) in zip(
        times_ns.tolist(), pairwise([*starts.tolist(), len(truth)]), strict=True
    ):
        rows = truth[order[start:stop]]
        message = messages.build(
            wire.message_class(_TRUTH),
            time_ns=time_ns,
            vehicle=rows["vehicle"],
            latitude_deg=rows["latitude"],
            longitude_deg=rows["longitude"],
            attack=rows["attack"],
        )
        yield time_ns, TRUTH_TOPIC, wire.serialize(message)


def site_bytes(site: Site, time_ns: int) -> bytes:
    """The site as an unsigned serialised message for `SITE_TOPIC`."""
    kind = wire.message_class(_SITE)
    return wire.serialize(messages.build(kind, center="", time_ns=time_ns, yaml=site.to_yaml()))


def arrival_windows(rows: Rows, window_ns: int) -> Ints:
    """The start of the window in which each row arrived. Rows of one message agree in it."""
    return rows["time_ns" if rows.dtype == TRUTH else "received_ns"] // window_ns * window_ns


def write_bag(site: Site, parts: Iterable[Recording], folder: Path, storage: str) -> None:
    """Write a bag folder with the site, the inputs and any truth.

    Args:
        parts: The recording, cut between `arrival_windows`.
    """
    events = chain.from_iterable(
        heapq.merge(
            input_events(part.claims, part.rss, site.window_ns),
            _truth_events(part.truth),
            key=lambda event: event[0],
        )
        for part in parts
    )
    first = list(islice(events, 1))
    first_ns = first[0][0] if first else 0
    if first_ns < 0:
        raise InputError("A bag cannot hold a time before 1970.")
    with BagWriter(folder, storage) as bag:
        opening = [(first_ns, SITE_TOPIC, site_bytes(site, first_ns)), *first]
        for log_ns, topic, raw in chain(opening, events):
            bag.write(f"/{topic}", TOPIC_TYPES[topic], log_ns, raw)
