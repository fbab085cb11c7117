"""The methods that are compared: every detector in the verdicts, and two that exist only here."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lvs_ros.detectors import lrt
from lvs_ros.detectors.ml_lvs import MlLvs
from lvs_ros.detectors.ml_lvs.network import THRESHOLD, Network
from lvs_ros.engine.model import Model
from lvs_ros.engine.observations import Floats, Observations
from lvs_ros.engine.verdicts import NONE, REJECTED, SPOOFING, UNKNOWN, VERIFIED
from lvs_ros.engine.windows import observe
from lvs_ros.errors import CannotTrain
from lvs_ros.recordings.recording import Recording
from lvs_ros.site import LocalFrame, Site

DEFAULT, PRINTED, CONTROL = "default", "printed", "control"
TITLES = {
    DEFAULT: "Default",
    "lrt": "LRT",
    PRINTED: "LRT, truth known",
    "ml": "ML-LVS",
    "gdbn": "C-GDBN",
    CONTROL: "Claim-only control",
}
_ATTACK_OF = {VERIFIED: NONE, REJECTED: SPOOFING}
_VERDICT_OF = {NONE: VERIFIED, SPOOFING: REJECTED}
ALTERNATIVES = 32


@dataclass(frozen=True)
class Answers:
    """What one method said in each window. What it does not give is derived from the rest."""

    score: pd.Series
    verdict: pd.Series
    attack: pd.Series


def title(method: str) -> str:
    return TITLES.get(method, method)


def answers(windows: pd.DataFrame) -> dict[str, Answers]:
    """Every method with a column `<name>_score`, `<name>_verdict` or `<name>_attack`."""
    columns = windows.rename(
        columns={part: f"{DEFAULT}_{part}" for part in ("score", "verdict", "attack")}
        | {"gdbn_gps_abnormality": "gdbn_score"}
    )
    split = (str(column).rpartition("_") for column in columns)
    names = {name for name, _, part in split if part in ("score", "verdict", "attack")}
    nothing = pd.Series(np.nan, windows.index)
    found = {}
    for name in (*(name for name in TITLES if name in names), *sorted(names - set(TITLES))):
        verdict, attack = columns.get(f"{name}_verdict"), columns.get(f"{name}_attack")
        if verdict is None:
            verdict = _translate(nothing if attack is None else attack, _VERDICT_OF)
        if attack is None:
            attack = _translate(verdict, _ATTACK_OF)
        found[name] = Answers(columns.get(f"{name}_score", nothing), verdict, attack)
    return found


def _translate(words: pd.Series, meaning: dict[str, str]) -> pd.Series:
    code, distinct = pd.factorize(words, use_na_sentinel=False)
    meant = np.array([meaning.get(word, UNKNOWN) for word in distinct], object)
    return pd.Series(meant[code], words.index, object)


def positions_m(windows: pd.DataFrame, whose: str, frame: LocalFrame) -> Floats:
    """(N, 2) The `claimed`, `true` or `estimated` positions."""
    return frame.to_local(windows[f"{whose}_latitude"], windows[f"{whose}_longitude"])


def train_control(site: Site, seen: Observations | None, seed: int) -> Network | None:
    """ML-LVS without the radio. Whatever it can tell, the claims alone gave away."""
    try:
        rng = np.random.default_rng(seed)
        return Network.of(MlLvs.train(seen, site, rng, claim_only=True)) if seen else None
    except CannotTrain:
        return None


def with_control(windows: pd.DataFrame, control: Network | None, site: Site) -> pd.DataFrame:
    """`windows` with `control_score` and `control_verdict`."""
    claim_m = positions_m(windows, "claimed", site.frame())
    score = control(claim_m) if control else np.full(len(windows), np.nan)
    return windows.assign(control_score=score, control_verdict=lrt.verdicts(score, THRESHOLD))


def with_printed_lrt(
    windows: pd.DataFrame, recording: Recording, model: Model, seed: int
) -> pd.DataFrame:
    """`windows` with `printed_score` and `printed_verdict`: the LRT that is told where a liar is.

    An honest claim has no such place, so it is tested against one as a liar would have: a place
    where vehicles drive, about as far from the claim as a lie of this recording.
    """
    site = model.adapted_to(recording.site)
    seen = observe(site, recording.claims, recording.rss)
    claim_m, true_m = (positions_m(windows, whose, site.frame()) for whose in ("claimed", "true"))
    known = np.isfinite(claim_m + true_m).all(axis=1)
    if seen is None or "lrt" not in model.parameters or not known.any():
        return windows
    lying = (windows["truth"] == SPOOFING).to_numpy()
    lies_m = np.linalg.norm(claim_m - true_m, axis=1)[lying & known]
    rng = np.random.default_rng(seed)
    wanted_m = rng.choice(lies_m if len(lies_m) else [site.min_spoof_distance_m], len(windows))
    roads_m, other_m, misfit_m = true_m[known], true_m.copy(), np.where(lying, 0, np.inf)
    for _ in range(ALTERNATIVES):
        drawn_m = rng.choice(roads_m, len(windows))
        off_m = np.abs(np.linalg.norm(drawn_m - claim_m, axis=1) - wanted_m)
        better = off_m < misfit_m
        other_m[better], misfit_m[better] = drawn_m[better], off_m[better]

    rows = pd.MultiIndex.from_arrays([seen.time_ns, seen.vehicle])
    row = rows.get_indexer(pd.MultiIndex.from_frame(windows[["time_ns", "vehicle"]]))
    rss_dbm = np.where(row[:, None] >= 0, seen.rss_dbm[row], np.nan)
    score = lrt.printed_score(lrt.PathLoss.of(model.parameters["lrt"]), rss_dbm, claim_m, other_m)
    return windows.assign(printed_score=score, printed_verdict=lrt.verdicts(score, 0.0))
