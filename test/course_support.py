"""Two vehicles lapping a circle inside the RSUs of a small site, and a model of that."""

import math
from functools import cache

import numpy as np
import pytest
from lab_support import SECOND, START, lab_site

from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.recordings.recording import Recording

SITE = lab_site(window_s=0.5)
FRAME = SITE.frame()
SOUTH = {"id": "south", "latitude": 39.9988, "longitude": -84.0}
FOUR_RSUS = lab_site(window_s=0.5, rsus=[*SITE.model_dump()["rsus"], SOUTH])
"""The three of `SITE` and one more, so that no place has a twin that sounds the same."""
RSUS_M = FOUR_RSUS.rsu_positions_m()[:, :2]
RADIUS_M, LAP_S = 60.0, 75.0
CALM = 0.3
"""A share of the training's noise, at which chance raises no alarm."""
PHASES = {"car1": 0.0, "car2": 2.0}


def angle(vehicle, time_ns):
    return PHASES[vehicle] + 2 * math.pi * (time_ns - START) / SECOND / LAP_S


def position_m(vehicle, time_ns):
    return RADIUS_M * np.stack(
        [np.sin(angle(vehicle, time_ns)), np.cos(angle(vehicle, time_ns))], -1
    )


def fix(vehicle, time_ns, generator, noise=1.0):
    """Latitude, longitude, speed and heading."""
    place_m = position_m(vehicle, time_ns)
    place = FRAME.to_geodetic(place_m + generator.normal(0, 0.7 * noise, place_m.shape))
    return *place, 2 * math.pi * RADIUS_M / LAP_S, np.degrees(angle(vehicle, time_ns)) % 360 + 90


def signal_dbm(rsu, vehicle, time_ns, generator, noise=1.0):
    range_m = np.linalg.norm(position_m(vehicle, time_ns) - RSUS_M[rsu], axis=-1)
    return np.round(-15 - 27 * np.log10(range_m) + generator.normal(0, 2 * noise, range_m.shape))


def honest_laps(seconds=400, seed=0, site=SITE, noise=1.0):
    generator = np.random.default_rng(seed)
    times_ns = START + np.arange(2 * seconds) * SECOND // 2 + SECOND // 4
    names = ("latitude", "longitude", "speed_mps", "heading_deg")
    claims, rss = [], []
    for car in PHASES:
        values = dict(zip(names, fix(car, times_ns, generator, noise), strict=True))
        claims.append(make_rows(CLAIM, times_ns, vehicle=car, accuracy_m=3.1, **values))
        for number, rsu in enumerate(site.rsu_ids):
            signals_dbm = signal_dbm(number, car, times_ns, generator, noise)
            values = {"rss_dbm": signals_dbm, "noise_dbm": -95}
            rss.append(
                make_rows(RSS, times_ns, rsu=rsu, vehicle=car, frames=10, frames_lost=0, **values)
            )
    return Recording(site, np.concatenate(claims), np.concatenate(rss))


@cache
def course_model(site=SITE):
    pytest.importorskip("torch")
    from lvs_ros import api

    return api.train(honest_laps(site=site))
