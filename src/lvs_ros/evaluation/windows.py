"""Runs the engine on a recording, and puts the truth beside each verdict."""

import numpy as np
import pandas as pd

from lvs_ros.engine.engine import Engine
from lvs_ros.engine.model import Model
from lvs_ros.engine.traffic import Rows
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.site import Site


def judge(recording: Recording, model: Model, seed: int = 0) -> pd.DataFrame:
    """The verdicts of a labelled recording, as `with_truth` gives them."""
    parts = list(Engine(recording.site, model, seed).run(recording.stream()))
    if not parts:
        raise InputError("The recording holds no usable claim or RSS reading.")
    return with_truth(pd.DataFrame(Verdicts.join(parts).columns), recording.truth, recording.site)


def with_truth(verdicts: pd.DataFrame, truth: Rows, site: Site) -> pd.DataFrame:
    """The verdict columns, then `claimed`, `truth`, `true_latitude` and `true_longitude`.

    `truth` is none, spoofing or jamming, and missing in a window that the truth does not cover.
    """
    known = pd.DataFrame(
        {
            "time_ns": truth["time_ns"] // site.window_ns * site.window_ns,
            "vehicle": truth["vehicle"],
            "true_latitude": truth["latitude"],
            "true_longitude": truth["longitude"],
            "truth": truth["attack"],
        }
    )
    known = known.drop_duplicates(["time_ns", "vehicle"], keep="last")
    verdicts = verdicts.assign(claimed=np.isfinite(verdicts["claimed_latitude"]))
    return verdicts.merge(
        known.astype({"vehicle": verdicts["vehicle"].dtype}), "left", ["time_ns", "vehicle"]
    )


def last_windows(windows: pd.DataFrame) -> pd.DataFrame:
    """Each vehicle's last window with a claim."""
    return windows[windows["claimed"]].drop_duplicates("vehicle", keep="last")
