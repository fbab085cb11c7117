"""Our figures beside the papers', and whether each of their claims held."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lvs_ros.evaluation.papers.location import ATTACKERS, DISTANCES_M, METHODS, SIZES
from lvs_ros.evaluation.papers.spoofing import JAMMERS_DBM, Setup

PAPER_ERROR = {
    "lrt_printed": {50.0: 0.29, 75.0: 0.22, 100.0: 0.05},
    "ml": {50.0: 0.06, 75.0: 0.02, 100.0: 0.01},
}
"""Against the random liar. For the KL-optimal one, the paper's text gives no figures."""
NOISES = {"link_budget": "link budget", "stated_snr": "20 dB SNR"}
NEAR_ONE, HIGH, NULL = 0.95, 0.85, 0.01
"""How we read the second paper's words for its probabilities."""
Claim = tuple[str, str, str, str, bool]
"""What is claimed, on which data, the paper's figure, ours, and whether it held."""


@dataclass(frozen=True)
class Findings:
    location: pd.DataFrame
    """The rows of `location.experiment`."""
    spoofing: pd.DataFrame
    """The rows of `spoofing.experiment`."""

    def fully_trained(self) -> pd.DataFrame:
        """The rows of `location` with the most training samples that each case had."""
        sizes = self.location.groupby(["data", "attacker", "r_m"])["training_samples"]
        return self.location[self.location["training_samples"] == sizes.transform("max")]

    def rates(self, case: str, measure: str, over: str = "", **setup: Any) -> pd.DataFrame:
        """The rows of `spoofing` for one set-up, or for those that differ from it only `over`."""
        wanted = asdict(Setup(**setup)) | {"case": case, "measure": measure}
        wanted.pop(over, None)
        rows = self.spoofing[(self.spoofing[list(wanted)] == pd.Series(wanted)).all(axis=1)]
        return rows.sort_values(over) if over else rows

    def rate(self, case: str, measure: str, **setup: Any) -> float:
        return float(self.rates(case, measure, **setup)["value"].mean())

    def location_table(self, data: str) -> pd.DataFrame:
        """Total error with its interval, as text."""
        rows = []
        for (attacker, r_m), case in (
            self.fully_trained().query("data == @data").groupby(["attacker", "r_m"])
        ):
            printed = [f"{by_r[r_m]:.2f}" for by_r in PAPER_ERROR.values() if r_m in by_r]
            paper = ", ".join(printed) if attacker == "random" else ""
            ours = {
                row.method: f"{row.total_error:.2f} ({row.low:.2f}-{row.high:.2f})"
                for row in case.itertuples()
            }
            rows.append([attacker, f"{r_m:g}", paper, *(ours[method] for method in METHODS)])
        rows.sort(key=lambda row: ATTACKERS.index(row[0]))
        return pd.DataFrame(rows, columns=["attacker", "r_m", "paper: LRT, ML", *METHODS])

    def spoofing_table(self) -> pd.DataFrame:
        """The percentage of episodes with an alarm in each set-up, with its interval, as text."""
        cases = ["honest", "jammer_20_dbm", "jammer_30_dbm", "offset_50_m", "cold_offset_50_m"]
        usual, rows = asdict(Setup()), []
        for values, part in self.spoofing.query("measure == 'episodes'").groupby(
            [*usual], sort=False
        ):
            setup = dict(zip(usual, values, strict=True))
            name = [NOISES[str(setup.pop("noise"))]]
            name += [f"{key}={value}" for key, value in setup.items() if value != usual[key]]
            shares = 100 * part.set_index("case").loc[cases, ["value", "low", "high"]].to_numpy()
            rows.append([", ".join(name), *("{:.1f} ({:.0f}-{:.0f})".format(*s) for s in shares)])
        return pd.DataFrame(rows, columns=["set-up", *cases])

    def claims(self) -> pd.DataFrame:
        printed = self.location[self.location["r_m"].isin(DISTANCES_M)].groupby("data", sort=False)
        rows = [claim for data, part in printed for claim in _location_claims(str(data), part)]
        rows += self._spoofing_claims()
        table = pd.DataFrame(rows, columns=["claim", "data", "paper", "ours", "reproduced"])
        return table.assign(reproduced=table["reproduced"].map({True: "yes", False: "no"}))

    def _spoofing_claims(self) -> Iterator[Claim]:
        for noise, data in NOISES.items():
            for claim, measure in (
                ("Jammer found", "steps"),
                ("The same by eq. 12", "strict_steps"),
            ):
                found = [self.rate(f"jammer_{p}_dbm", measure, noise=noise) for p in JAMMERS_DBM]
                yield f"{claim}, 20-40 dBm", data, "near 1", _listed(found), min(found) >= NEAR_ONE
            caught = self.rate("offset_50_m", "episodes", noise=noise)
            yield "Spoofer found, 50 m, per episode", data, "high", f"{caught:.2f}", caught >= HIGH
            false = self.rate("honest", "spoofing_steps", noise=noise)
            yield "False spoofing alarms per step", data, "none", f"{false:.3f}", false < NULL
        data = NOISES[Setup().noise]
        for claim, measure in (("position, m", "rmse_position_m"), ("gain, dB", "rmse_gain_db")):
            curve = self.rates("honest", measure, over="clusters")
            few, many = curve.iloc[0], curve.iloc[-1]
            ours = f"{_listed([few.value, many.value])} at {few.clusters}, {many.clusters} clusters"
            yield f"RMSE of {claim}", data, "rises with clusters", ours, bool(many.low > few.high)
        rf, centre = (
            self.rate("honest", f"rmse_{n}_m") for n in ("position_from_rf", "site_centre")
        )
        ours = f"RMSE {rf:.0f} m against {centre:.0f} m for the site's centre"
        yield "RF predicts the position", data, "accurately", ours, rf < centre / 2


def _location_claims(data: str, rows: pd.DataFrame) -> Iterator[Claim]:
    """Each must hold at all three distances. A figure holds if it lies within our interval."""

    def at(attacker: str, method: str, samples: int = max(SIZES)) -> pd.DataFrame:
        case = rows[(rows["attacker"] == attacker) & (rows["method"] == method)]
        case = case[case["training_samples"] <= samples].sort_values("training_samples")
        return case.groupby("r_m").last().reindex(DISTANCES_M)

    for method, label in (("lrt_printed", "LRT"), ("ml", "ML-LVS")):
        paper, ours = pd.Series(PAPER_ERROR[method]), at("random", method)
        held = bool(paper.between(ours["low"], ours["high"]).all())
        yield (
            f"{label} error, random liar",
            data,
            _listed(paper),
            _listed(ours["total_error"]),
            held,
        )
    for claim, better, worse in (
        ("ML-LVS beats LRT, random liar", at("random", "ml"), at("random", "lrt_printed")),
        ("ML-LVS beats LRT, KL-optimal", at("kl_optimal", "ml"), at("kl_optimal", "lrt_printed")),
        ("More training helps", at("random", "ml"), at("random", "ml", 100)),
        ("KL-optimal is learned sooner", at("kl_optimal", "ml", 100), at("random", "ml", 100)),
    ):
        lower, higher = better["total_error"], worse["total_error"]
        compared = f"{_listed(lower)} against {_listed(higher)}"
        yield claim, data, "lower", compared, bool((lower < higher).all())


def _listed(values: Any) -> str:
    return ", ".join(f"{value:.2f}" for value in values)
