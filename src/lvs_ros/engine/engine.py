"""The engine: windows, then detectors, then the decision."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from lvs_ros import detectors
from lvs_ros.engine.decision import decide
from lvs_ros.engine.model import Model
from lvs_ros.engine.traffic import CLAIM, RSS, Traffic, make_rows
from lvs_ros.engine.verdicts import Finding, Verdicts
from lvs_ros.engine.windows import END_OF_TIME_NS, Windows
from lvs_ros.errors import InputError
from lvs_ros.site import Site


class Engine:
    """Judges traffic on one site. Live runs, replay and evaluation all call `step`.

    Without a model every verdict is `unknown`. Time only moves forward: after a clock has been
    set back, make a new engine.

    Raises:
        InputError: The model was trained for another site.
    """

    def __init__(self, site: Site, model: Model | None, seed: int = 0) -> None:
        self.site = model.adapted_to(site) if model else site
        self._frame = self.site.frame()
        self._windows = Windows(self.site)
        self._model = model
        kinds = detectors.available()
        self._blanks = {name: blank for k in kinds.values() for name, blank in k.columns.items()}
        try:
            self._detectors = [
                kind(model.parameters[name], self.site, seed)
                for name, kind in kinds.items()
                if model and name in model.parameters
            ]
        except KeyError as error:
            raise InputError(
                f"The model lacks {error}. Make a new one with `lvs train`."
            ) from error

    @property
    def drops(self) -> Counter[str]:
        """How many input rows were unusable, by cause."""
        return self._windows.drops

    def step(self, traffic: Traffic) -> Verdicts | None:
        """Take in traffic, and judge the windows whose deadline `traffic.now_ns` has reached."""
        seen = self._windows.step(traffic)
        if seen is None:
            return None
        evidence = {
            name: np.full(len(seen), blank, object if isinstance(blank, str) else float)
            for name, blank in self._blanks.items()
        }
        for detector in self._detectors:
            evidence |= detector.step(seen)
        decision, jammed = decide(seen, evidence, self.site, self._frame)
        columns = {"time_ns": seen.time_ns, "vehicle": seen.vehicle, **decision}
        columns |= {name: evidence[name] for name in self._blanks}
        return Verdicts(seen.window_time_ns, seen.rsu_alive, jammed, columns)

    def run(self, stream: Iterable[Traffic]) -> Iterator[Verdicts]:
        """Judge a finite stream to its very end."""
        for traffic in stream:
            if (verdicts := self.step(traffic)) is not None:
                yield verdicts
        end = Traffic(np.empty(0, CLAIM), np.empty(0, RSS), END_OF_TIME_NS)
        if (verdicts := self.step(end)) is not None:
            yield verdicts

    def findings(self) -> list[Finding]:
        """What is wrong with the site now: faulty RSUs, and whether to retrain."""
        return [f for d in self._detectors for f in getattr(d, "findings", list)()]

    def warm_up(self) -> None:
        """Load or compile every compiled loop now, so that no live window waits for it."""
        rsus, place = np.array(self.site.rsu_ids, object), self.site.rsus[0]
        times_ns = 10**18 + np.arange(3) * max(self.site.window_ns, 10**9)
        claims = make_rows(
            CLAIM, times_ns, vehicle="test", latitude=place.latitude, longitude=place.longitude
        )
        rss = make_rows(
            RSS, times_ns.repeat(len(rsus)), rsu=np.tile(rsus, 3), vehicle="test", rss_dbm=-70
        )
        Engine(self.site, self._model).step(Traffic(claims, rss, END_OF_TIME_NS))
