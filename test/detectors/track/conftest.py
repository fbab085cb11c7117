import pandas as pd
import pytest

from lvs_ros import api
from lvs_ros.engine.training import train_model
from lvs_ros.simulation import load_scenario, simulate


class Trained:
    """The default detector, trained on a variant of the simulated crossing."""

    def __init__(self, **changes):
        self.scenario = load_scenario("crossing").changed(**{"duration_s": 400} | changes)
        honest = simulate(self.scenario)
        self.model = train_model(honest.site, honest.claims, honest.rss, only=["track"])

    def later(self, *attacks, **changes):
        changes = {"seed": 9, "duration_s": 90, "attacks": attacks} | changes
        return simulate(self.scenario.changed(**changes))

    def judge(self, recording):
        """Verdicts with `s` since the start and `age_s` of the vehicle; `findings` is kept."""
        engine = api.Engine(recording.site, self.model)
        table = pd.DataFrame(api.Verdicts.join(list(engine.run(recording.stream()))).columns)
        self.findings = {(finding.subject, finding.code) for finding in engine.findings()}
        table["s"] = (table["time_ns"] - table["time_ns"].min()) / 1e9
        table["age_s"] = table["s"] - table.groupby("vehicle")["s"].transform("min")
        table["alarm"] = table["attack"].isin(["spoofing", "jamming"])
        return table

    def __call__(self, *attacks, **changes):
        return self.judge(self.later(*attacks, **changes))


@pytest.fixture(scope="session")
def trained():
    return Trained


@pytest.fixture(scope="session")
def crossing():
    return Trained()
