"""The radio channel: path loss, shadowing, fading and frame loss, as RSU reports."""

import zlib

import numpy as np

from lvs_ros.engine.observations import Floats, Ints
from lvs_ros.engine.traffic import RSS, Rows, make_rows
from lvs_ros.simulation.scenario import Radio
from lvs_ros.simulation.tracks import Tracks, gauss_markov
from lvs_ros.site import Site

WAVES = 400
"""Plane waves in each RSU's field of repeatable shadowing."""
CELLS_PER_DECORRELATION = 40
STRONGEST_DBM = -1.0
"""Receivers saturate here."""


def frames_per_window(radio: Radio, site: Site) -> int:
    return max(1, round(radio.frames_per_s * site.window_s))


def place_shadowing(position_m: Floats, radio: Radio, rsu: str) -> Floats:
    """A unit-variance field with correlation exp(-d / decorrelation_m), at positions (N, 2).

    It is a sum of plane waves whose wave vectors follow that kernel's spectrum, a bivariate
    Cauchy distribution. So it has a value everywhere, whatever roads or traffic a run has.
    """
    rng = np.random.default_rng([radio.place_seed, zlib.crc32(rsu.encode())])
    vectors = rng.standard_normal((2, WAVES)) / np.abs(rng.standard_normal(WAVES))
    vectors = (vectors / radio.decorrelation_m).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, WAVES).astype(np.float32)
    parts = np.array_split(position_m.astype(np.float32), len(position_m) // 2000 + 1)
    sums = [np.cos(p[:, :1] * vectors[0] + p[:, 1:] * vectors[1] + phases).sum(1) for p in parts]
    return np.concatenate(sums).astype(float) * np.sqrt(2 / WAVES)


def fading_db(radio: Radio, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Each frame's gain. Rayleigh and Rician fading have a mean power of one."""
    if radio.fading == "none":
        return np.zeros(shape)
    if radio.fading == "gaussian":
        return rng.normal(0, radio.fading_db, shape)
    k = 10 ** (radio.rician_k_db / 10) if radio.fading == "rician" else 0.0
    in_phase, quadrature = rng.normal(0, np.sqrt(0.5 / (k + 1)), (2, *shape))
    return 10 * np.log10((in_phase + np.sqrt(k / (k + 1))) ** 2 + quadrature**2)


def listen(
    tracks: Tracks, window_time_ns: Ints, site: Site, radio: Radio, rng: np.random.Generator
) -> Rows:
    """What the RSUs report: a heartbeat in every window, and each vehicle heard or missed."""
    first, position = tracks.first, tracks.position_m
    elapsed_s = np.diff(tracks.window, prepend=0) * site.window_s
    moved_m = np.linalg.norm(np.diff(position, axis=0, prepend=position[:1]), axis=1)
    steps = np.where(
        first, np.inf, moved_m / radio.decorrelation_m + elapsed_s / radio.decorrelation_s
    )
    number = np.cumsum(first) - 1
    power = radio.rss_at_1m_dbm + rng.normal(0, radio.vehicle_bias_db, number[-1] + 1)[number]
    cell_m = radio.decorrelation_m / CELLS_PER_DECORRELATION
    cells, cell = np.unique(np.round(position / cell_m) @ [1, 1j], return_inverse=True)
    places = np.column_stack([cells.real, cells.imag]) * cell_m
    sent = frames_per_window(radio, site)

    reports = []
    for rsu, mast in zip(site.rsu_ids, site.rsu_positions_m(), strict=True):
        range_m = np.maximum(np.hypot(np.linalg.norm(position - mast[:2], axis=1), mast[2]), 1)
        shadowing = radio.shadowing_db * (
            np.sqrt(radio.repeatable_share) * place_shadowing(places, radio, rsu)[cell]
            + np.sqrt(1 - radio.repeatable_share) * gauss_markov(steps, 1, rng)[:, 0]
        )
        mean_dbm = power - 10 * radio.path_loss_exponent * np.log10(range_m) + shadowing
        rss_dbm, frames = _receive(mean_dbm, sent, radio, rng)

        last = np.maximum.accumulate(np.where(frames > 0, np.arange(len(tracks)), -1))
        silent_s = (tracks.window - tracks.window[last]) * site.window_s
        known = (last >= 0) & (number[last] == number) & (silent_s <= radio.loss_memory_s)
        noise_dbm = _noise_dbm(radio, len(window_time_ns), rng)
        window = tracks.window[known]
        reports += [
            make_rows(RSS, window_time_ns, rsu=rsu, noise_dbm=noise_dbm),
            make_rows(
                RSS,
                window_time_ns[window],
                rsu=np.array(rsu, object),
                vehicle=tracks.vehicle[known],
                rss_dbm=rss_dbm[known],
                noise_dbm=noise_dbm[window],
                frames=frames[known],
                frames_lost=sent - frames[known],
            ),
        ]
    return np.concatenate(reports, dtype=RSS)


def _receive(
    mean_dbm: Floats, sent: int, radio: Radio, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The median RSS of each window's surviving frames, NaN where none did, and their number."""
    level = mean_dbm[:, None] + fading_db(radio, (len(mean_dbm), sent), rng)
    heard = (level >= radio.sensitivity_dbm) & (rng.random(level.shape) >= radio.background_loss)
    frames = heard.sum(axis=1)
    level = np.sort(np.where(heard, level, np.nan), axis=1)
    middle = np.take_along_axis(level, np.column_stack([(frames - 1) // 2, frames // 2]), axis=1)
    return np.minimum(middle.mean(axis=1), STRONGEST_DBM).round(1), frames


def _noise_dbm(radio: Radio, windows: int, rng: np.random.Generator) -> Floats:
    jitter = rng.normal(0, radio.noise_jitter_db, windows)  # always drawn, to keep RSS the same
    scale = {"measured": 1.0, "fixed": 0.0, "absent": np.nan}[radio.noise_readings]
    return (radio.noise_dbm + scale * jitter).round(1)
