"""Turns a scenario into a recording: honest traffic first, then its attacks."""

import numpy as np

from lvs_ros.engine.observations import Ints
from lvs_ros.engine.traffic import CLAIM, Rows, make_rows
from lvs_ros.engine.verdicts import NONE
from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.recording import TRUTH, Recording
from lvs_ros.simulation.attacks import inject
from lvs_ros.simulation.attacks.base import speed_and_heading
from lvs_ros.simulation.channel import frames_per_window, listen
from lvs_ros.simulation.roads import drive
from lvs_ros.simulation.scenario import Scenario
from lvs_ros.simulation.track_file import read_tracks
from lvs_ros.simulation.tracks import Tracks, gauss_markov

MAX_READINGS = 20_000_000
"""Windows x (vehicles + 1) x RSUs."""
MAX_FRAMES = 50_000_000
"""Frames sent by all vehicles."""
MAX_TRIP_M = 2_000_000


def simulate(
    scenario: Scenario, tracks: Tracks | None = None, progress: Progress = silent
) -> Recording:
    """A labelled recording in order of time. `tracks` takes the place of the scenario's traffic.

    Messages are stamped in the middle of their window.

    Raises:
        InputError: The scenario is too large, or an attack cannot be carried out.
    """
    site, traffic = scenario.site, scenario.traffic
    on_road, on_air, in_gps = map(
        np.random.default_rng, np.random.SeedSequence(scenario.seed).spawn(3)
    )
    windows = max(1, round(scenario.duration_s / site.window_s))
    progress("Driving", 0.0)
    notes: list[str] = []
    if tracks is None and traffic.tracks:
        tracks = read_tracks(traffic.tracks, site, notes)
    if tracks is None:
        _check_size(scenario, windows, windows * traffic.vehicles)
        trip_s = min(traffic.trip_s or np.inf, scenario.duration_s)
        if trip_s * traffic.max_speed_mps > MAX_TRIP_M:
            raise InputError(
                f"One trip could cover more than {MAX_TRIP_M // 1000:,} km. Set traffic.trip_s."
            )
        tracks = drive(traffic, windows, site.window_s, on_road)
    else:
        windows = int(tracks.window.max()) + 1
        _check_size(scenario, windows, len(tracks))

    progress("Simulating the radio channel", 0.3)
    first_window = round(scenario.start_time * 1e3) * 1_000_000 // site.window_ns
    window_time_ns = (first_window + np.arange(windows)) * site.window_ns + site.window_ns // 2
    rss = listen(tracks, window_time_ns, site, scenario.radio, on_air)
    time_ns = window_time_ns[tracks.window]
    latitude, longitude = site.frame().to_geodetic(tracks.position_m)
    truth = make_rows(
        TRUTH,
        time_ns,
        vehicle=tracks.vehicle,
        latitude=latitude,
        longitude=longitude,
        attack=np.array(NONE, object),
    )
    honest = Recording(site, _claims(scenario, tracks, time_ns, in_gps), rss, truth, tuple(notes))
    progress("Labelling", 0.8)
    return inject(honest, scenario.attacks, scenario.seed)


def _check_size(scenario: Scenario, windows: int, samples: int) -> None:
    readings = (samples + windows) * len(scenario.site.rsus)
    frames = samples * frames_per_window(scenario.radio, scenario.site)
    for count, most, what in ((readings, MAX_READINGS, "readings"), (frames, MAX_FRAMES, "frames")):
        if count > most:
            raise InputError(
                f"The scenario would make {count:,} {what}, and the limit is {most:,}. Lower "
                "duration_s or traffic.vehicles, and simulate it in parts."
            )


def _claims(scenario: Scenario, tracks: Tracks, time_ns: Ints, rng: np.random.Generator) -> Rows:
    gps, shape = scenario.gps, tracks.position_m.shape
    steps = np.where(tracks.first, np.inf, np.diff(time_ns, prepend=0) / 1e9 / gps.correlation_s)
    error_m = gps.error_m * gauss_markov(steps, 2, rng) + rng.normal(0, gps.white_m, shape)
    latitude, longitude = scenario.site.frame().to_geodetic(tracks.position_m + error_m)
    velocity = tracks.velocity_mps + rng.normal(0, gps.white_mps, shape)
    speed_mps, heading_deg = speed_and_heading(velocity if gps.velocity else velocity * np.nan)
    return make_rows(
        CLAIM,
        time_ns,
        vehicle=tracks.vehicle,
        latitude=latitude.round(8),
        longitude=longitude.round(8),
        speed_mps=speed_mps,
        heading_deg=heading_deg,
        accuracy_m=round(float(np.hypot(gps.error_m, gps.white_m)), 2),
    )
