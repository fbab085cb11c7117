"""What an evaluation found, in parts and as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from lvs_ros import detectors
from lvs_ros.engine.model import Model
from lvs_ros.engine.verdicts import SPOOFING
from lvs_ros.evaluation import methods
from lvs_ros.evaluation.metrics import NO_ESTIMATE, Estimate
from lvs_ros.evaluation.plan import Plan
from lvs_ros.recordings.recording import Recording
from lvs_ros.site import Site

ON_ROAD = "On-road liar"


@dataclass
class Part:
    """What one job found."""

    episodes: list[pd.DataFrame] = field(default_factory=list)
    samples: list[pd.DataFrame] = field(default_factory=list)
    examples: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    model: Model | None = None


def samples_of(windows: pd.DataFrame, case: str, r_m: float, rotation: int) -> pd.DataFrame:
    """Each method's score in these windows, for the ROC and the best threshold."""
    common = windows[["episode", "group"]].assign(liar=windows["truth"] == SPOOFING)
    return pd.concat(
        common.assign(case=case, distance_m=r_m, rotation=rotation, method=name, score=said.score)
        for name, said in methods.answers(windows).items()
    )


def untrained(model: Model | None) -> list[str]:
    """A note for each detector that the model lacks."""
    missing = [name for name in detectors.available() if model and name not in model.parameters]
    return [f"The detector {name!r} was left out of a model." for name in missing]


@dataclass(frozen=True)
class Evaluation:
    plan: Plan
    recordings: Mapping[str, Recording]
    injected: bool
    """The attacks were made here, from one honest recording."""
    model: Model
    """The given model, or that of the first rotation."""
    given_model: bool
    metrics: pd.DataFrame
    """case, distance_m, method, metric, value, low, high, episodes."""
    episodes: pd.DataFrame
    confusion: pd.DataFrame
    roc: pd.DataFrame
    examples: Mapping[str, pd.DataFrame]
    """By case, some of its windows with their truth."""
    notes: tuple[str, ...]

    @property
    def site(self) -> Site:
        return next(iter(self.recordings.values())).site

    @cached_property
    def shows_jamming(self) -> bool:
        """Whether RSUs report noise or lost frames. Without both, jamming looks like distance."""
        tables = [recording.rss for recording in self.recordings.values()]
        return any(pd.notna(rss[c]).any() for rss in tables for c in ("noise_dbm", "frames_lost"))

    @cached_property
    def methods(self) -> list[str]:
        return list(self.metrics["method"].unique())

    @cached_property
    def comparisons(self) -> list[tuple[str, float]]:
        """The cases that get full tables: the on-road liar at each distance, or each recording."""
        rows = self.metrics[["case", "distance_m"]].drop_duplicates()
        if self.injected:
            rows = rows[rows["case"] == ON_ROAD].sort_values("distance_m")
        return list(rows.itertuples(index=False, name=None))

    @property
    def main_distance_m(self) -> float:
        return self.plan.main_distance_m(self.site) if self.injected else self.comparisons[0][1]

    def estimate(
        self, metric: str, method: str, case: str = ON_ROAD, distance_m: float | None = None
    ) -> Estimate:
        """One figure; all NaN where there is none. The distance is by default the site's r."""
        key = (case, distance_m or self.main_distance_m, method, metric)
        return self._estimates.get(key, NO_ESTIMATE)

    @cached_property
    def _estimates(self) -> dict[tuple[object, ...], Estimate]:
        rows = self.metrics.itertuples(index=False, name=None)
        return {row[:4]: Estimate(*row[4:]) for row in rows}
