"""Small recordings, and ways to compare and to damage them."""

import resource
from contextlib import contextmanager

import numpy as np

from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.recordings.recording import TRUTH, Recording
from lvs_ros.site import Site

T0_NS = 1_657_039_903 * 10**9
TICK_NS = 10**8
SITE = Site(
    window_s=0.1,
    rsus=[
        {"id": "north", "latitude": 40.771, "longitude": -111.84},
        {"id": "south", "latitude": 40.769, "longitude": -111.84},
    ],
    vehicles=[{"id": "car1", "macs": ["02:00:00:00:00:01"]}],
)


def sample(windows=30, vehicles=("car1", "car2")):
    """Every kind of row: late, without a fix, a missed vehicle, and an RSU that heard nothing."""
    rng = np.random.default_rng(0)
    count = windows * len(vehicles)
    time_ns = T0_NS + np.repeat(np.arange(windows), len(vehicles)) * TICK_NS
    time_ns[1::2] += rng.integers(1, TICK_NS, count // 2)
    names = np.array(vehicles * windows, object)
    place = {"latitude": rng.normal(40.77, 1e-4, count), "longitude": -111.8401234}
    claims = make_rows(CLAIM, time_ns, vehicle=names, speed_mps=rng.random(count), **place)
    claims["received_ns"][3] += 10**9
    claims["latitude"][4] = np.nan
    rss = make_rows(
        RSS,
        np.repeat(time_ns, 2),
        rsu=SITE.rsu_ids * count,
        vehicle=np.repeat(names, 2),
        rss_dbm=rng.normal(-60, 5, 2 * count),
        frames=3,
    )
    rss["received_ns"][5] += 10**9
    rss[6] = (rss["time_ns"][6], rss["time_ns"][6], "north", "", np.nan, -95, np.nan, np.nan, 0.25)
    rss["rss_dbm"][7], rss["frames_lost"][7] = np.nan, 2
    attack = np.where(np.arange(count) % 3, "none", "spoofing").astype(object)
    return Recording(
        SITE, claims, rss, make_rows(TRUTH, time_ns, vehicle=names, attack=attack, **place)
    )


def listed(rows):
    """Rows in a form that compares exactly, with NaN equal to itself, in any order."""
    return sorted(map(repr, rows.tolist()))


def content(recording):
    return recording.site, *map(listed, (recording.claims, recording.rss, recording.truth))


def mutations(data, count, seed=0):
    """Copies of `data` with bytes changed, inserted, removed or cut off."""
    rng = np.random.default_rng(seed)
    tokens = [b"\0", b"\xff" * 8, b"\n", b'"', b",", b"-", b"e9", b": ", b"[", b"&a", b"*a", b"!"]
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(rng.integers(1, 5)):
            at, token = rng.integers(len(mutant) + 1), tokens[rng.integers(len(tokens))]
            match rng.integers(8):
                case 0:
                    del mutant[at:]
                case 1:
                    del mutant[at : at + rng.integers(1, 9)]
                case 2:
                    mutant[at:at] = token
                case 3 | 4:
                    mutant[at : at + len(token)] = token
                case _:
                    mutant[at : at + 1] = rng.bytes(1)
        yield bytes(mutant)


@contextmanager
def disk_full_after(size):
    """Within the block, writing past `size` bytes of any file fails as on a full disk."""
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
