"""The likelihood ratio test of "Machine Learning and Location Verification in Vehicular Networks".

RSU i hears y_i = u_i + w_i, where u_i is log-distance path loss (equation 4) and w_i is normal.
The score is ln Λ = ln p(y | liar) - ln p(y | claim), and a claim is rejected at Λ ≥ 1, which
minimises total error when liars are as common as honest vehicles (equations 10 and 14).
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from lvs_ros.compiling import compiled, decay
from lvs_ros.detectors import Columns, Parameters
from lvs_ros.engine.observations import Floats, Observations
from lvs_ros.engine.verdicts import REJECTED, UNKNOWN, VERIFIED
from lvs_ros.errors import CannotTrain
from lvs_ros.site import Site

MIN_READINGS = 20
MIN_SIGMA_DB = 0.5
MIN_LOG_DISTANCE_SPREAD_DB = 0.25
"""Below this spread of 10 log10(distance), about 6%, the vehicles did not move enough for a fit."""
MAX_CANDIDATES = 1024


@dataclass(frozen=True)
class PathLoss:
    """Each RSU's mean RSS: `intercept_dbm - 10 * exponent * log10(distance / 1 m)`."""

    rsu_m: Floats
    """(R, 3) East, north and height."""
    intercept_dbm: Floats
    """(R,) NaN for an RSU that is not used, as are `exponent` and `sigma_db`."""
    exponent: Floats
    """(R,) Zero where RSS says nothing about distance."""
    sigma_db: Floats
    """(R,)"""
    refused: NDArray[np.bool_]
    """(R,) RSS clearly rose with distance: a driver's fault, or a wrong place in the site file."""

    @classmethod
    def fit(cls, rsu_m: Floats, position_m: Floats, rss_dbm: Floats) -> "PathLoss":
        """Least squares per RSU, over positions (N, 2) and readings (N, R) in order of time."""
        lines = np.full((3, len(rsu_m)), np.nan)
        refused = np.zeros(len(rsu_m), bool)
        for rsu, place in enumerate(rsu_m):
            heard = np.isfinite(rss_dbm[:, rsu] + position_m[:, 0])
            if np.count_nonzero(heard) < MIN_READINGS:
                continue
            loss = 10 * np.log10(distances_m(place[None], position_m[heard])[:, 0])
            rss = rss_dbm[heard, rsu]
            if loss.std() < MIN_LOG_DISTANCE_SPREAD_DB:
                continue
            slope = np.mean((loss - loss.mean()) * rss) / loss.var()
            # Shadowing repeats by place, so a significance test would refuse sound receivers. A
            # rise is clear when it is large both in decibels and beside the scatter.
            refused[rsu] = slope * loss.std() > max(1.5, 0.4 * rss.std())
            if not refused[rsu]:
                exponent = max(-slope, 0.0)
                at_one_metre = rss + exponent * loss
                lines[:, rsu] = at_one_metre.mean(), exponent, max(at_one_metre.std(), MIN_SIGMA_DB)
        return cls(rsu_m, lines[0], lines[1], lines[2], refused)

    @classmethod
    def of(cls, parameters: Parameters) -> "PathLoss":
        """The fit in a model: `PathLoss.of(model.parameters["lrt"])`."""
        return cls(**{field.name: parameters[field.name] for field in fields(cls)})

    def mean_dbm(self, position_m: Floats) -> Floats:
        """(N, R) The RSS expected from positions (N, 2)."""
        distance = distances_m(self.rsu_m, position_m)
        return self.intercept_dbm - 10 * self.exponent * np.log10(distance)


def distances_m(rsu_m: Floats, position_m: Floats) -> Floats:
    """(N, R) From each position to each RSU's antenna, and at least the 1 m reference distance."""
    east, north = (position_m[:, axis, None] - rsu_m[:, axis] for axis in (0, 1))
    return np.sqrt(np.maximum(east**2 + north**2 + rsu_m[:, 2] ** 2, 1.0))


def printed_score(path_loss: PathLoss, rss_dbm: Floats, claim_m: Floats, true_m: Floats) -> Floats:
    """ln Λ as the paper prints it (equation 14), which needs the position of the supposed liar."""
    claimed, true = (
        ((rss_dbm - path_loss.mean_dbm(place)) / path_loss.sigma_db) ** 2
        for place in (claim_m, true_m)
    )
    informed = (np.isfinite(claimed + true) & (path_loss.exponent > 0)).any(axis=1)
    return np.where(informed, np.nansum(claimed - true, axis=1) / 2, np.nan)


def live_score(
    path_loss: PathLoss, rss_dbm: Floats, claim_m: Floats, candidates_m: Floats, r_m: float
) -> Floats:
    """ln Λ with the liar's likelihood averaged over candidates at least `r_m` from the claim."""
    return _LiveTest(path_loss, candidates_m, r_m).score(rss_dbm, claim_m)


def candidates_around(route_m: Floats, r_m: float) -> Floats:
    """(K, 2) Where a liar may really be: a grid over everything within 2r of honest traffic."""
    spacing_m = r_m / 4
    while True:
        # As complex numbers, cells sort and deduplicate in one fast pass.
        cells = np.unique(np.round(route_m / spacing_m) @ np.array([1, 1j]))
        reach = max(2 * r_m / spacing_m, 1)
        steps = np.arange(-int(reach), int(reach) + 1)
        square = (steps[:, None] + 1j * steps).ravel()
        if len(cells) <= MAX_CANDIDATES:
            grid = np.unique(cells[:, None] + square[np.abs(square) <= reach]) * spacing_m
            if len(grid) <= MAX_CANDIDATES:
                return np.column_stack([grid.real, grid.imag])
        spacing_m *= 1.25


def verdicts(score: Floats, threshold: float) -> np.ndarray:
    """`rejected` from the threshold up, `verified` below it, and `unknown` without a score."""
    words = np.array([UNKNOWN, VERIFIED, REJECTED], object)
    return words[(score < threshold) + 2 * (score >= threshold)]


class Lrt:
    name: ClassVar[str] = "lrt"
    columns: ClassVar[Mapping[str, float | str]] = {"lrt_score": np.nan, "lrt_verdict": UNKNOWN}

    @staticmethod
    def train(honest: Observations, site: Site, rng: np.random.Generator) -> Parameters:
        path_loss = PathLoss.fit(site.rsu_positions_m(), honest.position_m, honest.rss_dbm)
        if not np.any(path_loss.exponent > 0):
            raise CannotTrain(
                " ".join(Lrt.notes(asdict(path_loss), site))
                or f"no RSU has {MIN_READINGS} readings of claiming vehicles that fall with "
                "distance. Record vehicles moving across the site."
            )
        route_m = honest.position_m[honest.claimed & honest.heard]
        candidates_m = candidates_around(route_m, site.min_spoof_distance_m)
        return asdict(path_loss) | {"candidates_m": candidates_m}

    @staticmethod
    def notes(parameters: Parameters, site: Site) -> list[str]:
        return [
            f"The path loss of RSU {rsu!r} was refused: its RSS rises with distance. Check its "
            "Wi-Fi driver, and its position in the site file."
            for rsu, refused in zip(site.rsu_ids, parameters["refused"], strict=True)
            if refused
        ]

    def __init__(self, parameters: Parameters, site: Site, seed: int) -> None:
        self._test = _LiveTest(
            PathLoss.of(parameters), parameters["candidates_m"], site.min_spoof_distance_m
        )

    def step(self, seen: Observations) -> Columns:
        score = self._test.score(seen.rss_dbm, seen.position_m)
        return {"lrt_score": score, "lrt_verdict": verdicts(score, 0.0)}


class _LiveTest:
    """Holds each candidate's mean RSS, in standard deviations, so that it is worked out once."""

    def __init__(self, path_loss: PathLoss, candidates_m: Floats, r_m: float) -> None:
        self._path_loss = path_loss
        self._sigma_db = np.where(path_loss.exponent > 0, path_loss.sigma_db, np.nan)
        self._means = np.ascontiguousarray((path_loss.mean_dbm(candidates_m) / self._sigma_db).T)
        self._candidates_m = np.ascontiguousarray(candidates_m.T, float)
        self._r_m = float(r_m)

    def score(self, rss_dbm: Floats, claim_m: Floats) -> Floats:
        score = np.full(len(rss_dbm), np.nan)
        _average_ratio(
            np.ascontiguousarray(rss_dbm / self._sigma_db),
            np.ascontiguousarray(self._path_loss.mean_dbm(claim_m) / self._sigma_db),
            np.ascontiguousarray(claim_m, float),
            self._means,
            self._candidates_m,
            self._r_m,
            score,
        )
        return score


@compiled
def _average_ratio(
    rss: Floats,
    claimed: Floats,
    claim_m: Floats,
    means: Floats,
    candidates_m: Floats,
    r_m: float,
    score: Floats,
) -> None:
    """Fill `score` for the rows that have a claim and a reading. RSS is in standard deviations."""
    count = means.shape[1]
    misfit = np.empty(count)
    for row in range(len(rss)):
        east, north = claim_m[row, 0], claim_m[row, 1]
        if np.isnan(east):
            continue
        allowed = 0
        for k in range(count):
            far = (candidates_m[0, k] - east) ** 2 + (candidates_m[1, k] - north) ** 2 >= r_m**2
            misfit[k] = 0.0 if far else np.inf
            allowed += far
        readings, claim_misfit = 0, 0.0
        for rsu in range(len(means)):
            reading = rss[row, rsu]
            if not np.isnan(reading):
                readings += 1
                claim_misfit += (reading - claimed[row, rsu]) ** 2
                for k in range(count):
                    misfit[k] += (reading - means[rsu, k]) ** 2
        if readings and allowed:
            best, total = np.inf, 0.0
            for k in range(count):
                if misfit[k] < best:
                    best = misfit[k]
            for k in range(count):
                total += decay((misfit[k] - best) / 2)
            score[row] = (claim_misfit - best) / 2 + np.log(total / allowed)


DETECTOR = Lrt
