"""Reading recordings, writing verdicts, and what authentication costs."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from results import Result

from lvs_ros import messages, security
from lvs_ros.messages import wire
from lvs_ros.recordings import write_csv
from lvs_ros.recordings.files import open_recording, write_recording
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation import load_scenario, simulate


def cpu_s(work: Callable[[], object]) -> float:
    start_s = time.process_time()
    work()
    return time.process_time() - start_s


def measure(quick: bool) -> list[Result]:
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for duration_s in (60,) if quick else (60, 3600):
            scenario = load_scenario("crossing").changed(
                duration_s=duration_s, attacks=(), traffic={"vehicles": 20}
            )
            recording = simulate(scenario)
            results += _files(recording, duration_s, Path(scratch))
        return results + _authentication(recording, Path(scratch))


def _files(recording: Recording, duration_s: float, scratch: Path) -> list[Result]:
    spent_s = {}
    for format in ("tables", "mcap", "sqlite3"):
        path = scratch / f"{format}{duration_s}"
        spent_s[f"Write {format}"] = cpu_s(
            lambda path=path, format=format: write_recording(recording, path, format=format)
        )
        spent_s[f"Stream {format}"] = cpu_s(
            lambda path=path: sum(1 for _ in open_recording(path).stream())
        )
    claims, rng = recording.claims, np.random.default_rng(0)
    verdicts = {"time_ns": claims["time_ns"]}
    verdicts |= {f"text{n}": claims["vehicle"] for n in range(8)}
    verdicts |= {f"number{n}": rng.normal(size=len(claims)) for n in range(14)}
    spent_s["Write a table the size of verdicts.csv"] = cpu_s(
        lambda: write_csv(scratch / "verdicts.csv", verdicts)
    )
    size = f"{duration_s} s of 20 vehicles at 10 Hz, 4 RSUs"
    return [
        Result(f"{work}, {size}", duration_s / seconds, "x real time", detail=f"{seconds:.1f} s")
        for work, seconds in spent_s.items()
    ]


def _authentication(recording: Recording, scratch: Path) -> list[Result]:
    claims = recording.claims[:10_000]
    rss = recording.rss[:20_000]
    nodes = [("vehicle", name) for name in set(claims["vehicle"])]
    nodes += [("rsu", name) for name in recording.site.rsu_ids]
    security.issue(scratch / "keys", nodes)
    signers = {
        name: security.Signer(security.node_keys(scratch / "keys", role, name, False))
        for role, name in nodes
    }
    kind = wire.message_class("PositionClaim")
    raws = [
        wire.serialize(signers[claim["vehicle"]].sign(messages.claim_message(kind, claim)))
        for claim in claims
    ]
    kind, window_ns = wire.message_class("RssReport"), recording.site.window_ns
    reports = [signers[r.rsu].sign(r) for _, r in messages.report_messages(kind, rss, window_ns)]
    checker = security.Checker(security.load_keys(scratch / "keys"))
    each_s = {
        "Decode a claim in a batch": cpu_s(lambda: messages.decode_claims(raws, 0)) / len(raws),
        "Check a claim": cpu_s(lambda: [checker.accepts_claim(r, 0) for r in raws]) / len(raws),
        "Check a report of 20 vehicles": (
            cpu_s(lambda: [checker.accepts(r, 0) for r in reports]) / len(reports)
        ),
    }
    if checker.drops:
        raise RuntimeError(f"honest messages were refused: {checker.drops}")
    return [Result(work, seconds * 1e6, "µs") for work, seconds in each_s.items()]
