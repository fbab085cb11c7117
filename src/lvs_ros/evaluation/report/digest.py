"""What a report needs from a run of any length, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from lvs_ros.engine.traffic import Rows, Traffic
from lvs_ros.engine.verdicts import JAMMING, REJECTED, SPOOFING, UNKNOWN, VERIFIED, Verdicts
from lvs_ros.site import Site

POINTS_PER_VEHICLE = 400
VEHICLES_KEPT = 60
READINGS_PER_RSU = 400
READINGS_PER_SLICE = 50_000
MAX_EVENTS = 5000
EVENT_PAUSE_S = 5.0


def alarmed(windows: pd.DataFrame) -> pd.Series:
    return (windows["verdict"] == REJECTED) | windows["attack"].isin([SPOOFING, JAMMING])


def thinned(windows: pd.DataFrame) -> pd.DataFrame:
    """At most `POINTS_PER_VEHICLE` rows of each vehicle: the worst of each stretch.

    `weight` says how many windows a row stands for, so thinned rows can be thinned again.
    """
    windows = windows.assign(weight=windows.get("weight", 1), worst=alarmed(windows))
    windows = windows.sort_values("time_ns", kind="stable", ignore_index=True)
    weight = windows.groupby("vehicle")["weight"]
    stretch = (weight.cumsum() - 1) * POINTS_PER_VEHICLE // weight.transform("sum")
    windows = windows.assign(stretch=stretch)
    windows["weight"] = windows.groupby(["vehicle", "stretch"])["weight"].transform("sum")
    worst_last = windows.sort_values(["worst", "score"], na_position="first", kind="stable")
    return worst_last.drop_duplicates(["vehicle", "stretch"], keep="last").sort_index()


def sample_readings(claims: Rows, rss: Rows, site: Site) -> pd.DataFrame:
    """Some readings, as `rsu`, `rss_dbm` and the `latitude` and `longitude` that were claimed."""
    rss = rss[:: len(rss) // READINGS_PER_SLICE * 2 + 1]
    heard, said = (
        pd.DataFrame({name: rows[name] for name in ("vehicle", *names)}).assign(
            window=rows["time_ns"] // site.window_ns
        )
        for rows, names in ((rss, ("rsu", "rss_dbm")), (claims, ("latitude", "longitude")))
    )
    said = said.dropna().drop_duplicates(["window", "vehicle"]).astype({"vehicle": object})
    pairs = heard.dropna().astype({"vehicle": object}).merge(said, on=["window", "vehicle"])
    pairs = pairs[pairs["rss_dbm"].between(-200, 0, "neither")]
    # The lowest hashes are a uniform sample, however the traffic was sliced.
    draw = pd.util.hash_pandas_object(pairs[["window", "vehicle"]], index=False)
    return _fewest(pairs.assign(draw=draw))


def _fewest(readings: pd.DataFrame) -> pd.DataFrame:
    return readings.sort_values("draw", kind="stable").groupby("rsu").head(READINGS_PER_RSU)


class Digest:
    """Pass the engine's input through `watch`, and give its output to `add`."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.windows = 0
        self.alive, self.jammed = np.zeros((2, len(site.rsus)), np.int64)
        """Windows in which each RSU reported, and was jammed."""
        self.first_ns = self.last_ns = 0
        self.reasons: Counter[tuple[str, str]] = Counter()
        """Windows with a claim, by verdict and reason."""
        self.vehicles = pd.DataFrame()
        """By id, its windows with a claim by verdict, and those called jamming."""
        self.events = pd.DataFrame()
        """Stretches in which a vehicle was rejected or an RSU jammed; the longest are kept."""
        self.rows = pd.DataFrame()
        """The thinned windows of the vehicles with most alarms."""
        self.readings = pd.DataFrame()

    def watch(self, stream: Iterable[Traffic]) -> Iterator[Traffic]:
        for traffic in stream:
            if len(found := sample_readings(traffic.claims, traffic.rss, self.site)):
                self.readings = _fewest(_joined(self.readings, found))
            yield traffic

    def add(self, verdicts: Verdicts) -> None:
        times = verdicts.window_time_ns
        self.first_ns = self.first_ns if self.windows else int(times[0])
        self.last_ns = int(times[-1]) + self.site.window_ns
        self.windows += int(verdicts.rsu_alive.any(axis=1).sum())
        self.alive += verdicts.rsu_alive.sum(axis=0)
        self.jammed += verdicts.rsu_jammed.sum(axis=0)
        rows = pd.DataFrame(verdicts.columns).assign(
            claimed=np.isfinite(verdicts["claimed_latitude"])
        )
        window, rsu = np.nonzero(verdicts.rsu_jammed)
        jammed = {"who": np.array(self.site.rsu_ids)[rsu], "start_ns": times[window], "reason": ""}
        rejected = rows.loc[rows["verdict"] == REJECTED, ["vehicle", "time_ns", "reason"]]
        self._add_events(pd.DataFrame(jammed).assign(what=JAMMING))
        self._add_events(rejected.set_axis(list(jammed), axis=1).assign(what=SPOOFING))
        if len(rows := rows[rows["claimed"] | alarmed(rows)]):
            self._add_rows(rows)

    def _add_rows(self, rows: pd.DataFrame) -> None:
        claimed = rows["claimed"]
        self.reasons.update(zip(rows["verdict"][claimed], rows["reason"][claimed], strict=True))
        counts = pd.DataFrame(
            {"claims": claimed, JAMMING: rows["attack"] == JAMMING}
            | {word: claimed & (rows["verdict"] == word) for word in (VERIFIED, REJECTED, UNKNOWN)}
        )
        totals = (
            _joined(self.vehicles, counts.groupby(rows["vehicle"]).sum()).groupby(level=0).sum()
        )
        self.vehicles = totals.sort_values([REJECTED, JAMMING, "claims"], ascending=False)
        rows = _joined(self.rows, rows.assign(weight=1))
        self.rows = thinned(rows[rows["vehicle"].isin(self.vehicles.index[:VEHICLES_KEPT])])

    def _add_events(self, alarms: pd.DataFrame) -> None:
        if not len(alarms):
            return
        alarms = alarms.assign(end_ns=alarms["start_ns"] + self.site.window_ns, windows=1)
        spans = _joined(self.events, alarms).sort_values(
            ["what", "who", "start_ns"], ignore_index=True
        )
        pause_s = max(EVENT_PAUSE_S, 3 * self.site.window_s)
        ended_ns = spans.groupby(["what", "who"])["end_ns"].shift(fill_value=0)
        event = (spans["start_ns"] - ended_ns > pause_s * 1e9).cumsum()
        merged = dict.fromkeys(("what", "who", "start_ns", "reason"), "first")
        events = spans.groupby(event).agg(merged | {"end_ns": "max", "windows": "sum"})
        self.events = events.nlargest(MAX_EVENTS, "windows")


def _joined(kept: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([kept, new]) if len(kept) else new
