"""What a site can do: the smallest lie that the radio can detect from each place on its route.

A liar at another place is hard to catch when the map is nearly the same there. The measure is the
Kullback-Leibler divergence of one look. Rivals are the rest of the route at any transmit power,
and the ground around it, where mirror images fall, at the same power.
"""

import numpy as np
from scipy.spatial.distance import cdist

from lvs_ros.detectors.track.likelihood import Errors
from lvs_ros.detectors.track.particles import ANY_POWER_DB2, NEAR_SHARE
from lvs_ros.detectors.track.path_loss import FLOOR_DBM
from lvs_ros.detectors.track.radio_map import RadioMap
from lvs_ros.engine.observations import Flags, Floats
from lvs_ros.site import Site

BLIND_NATS = 0.2
"""A place is blind when a lie of r gives less evidence than this per independent look."""
_LOOKS_REMEMBERED = 6
"""A lie is detectable when this many looks reach the threshold."""
_MAX_PLACES = 800
_MAX_LISTED = 5


def survey_places(
    radio: RadioMap, errors: Errors, route_m: Floats, r_m: float, threshold: float
) -> Floats:
    """(places, 4) East, north, the smallest detectable lie that claims it, and 1 if blind."""
    spacing = r_m / 8
    while True:
        _, kept = np.unique(np.floor(route_m / spacing), axis=0, return_index=True)
        if len(kept) <= _MAX_PLACES:
            break
        spacing *= 1.3
    places = route_m[kept]
    ground = np.argwhere(np.ones(radio.ignorance.shape)[::4, ::4]) * 4 + 0.5
    rivals = np.concatenate([places, radio.grid[:2] + ground * radio.grid[2]])

    mapped = np.isfinite(radio.path_loss[:, 0])
    cells = radio.cells(rivals)
    mean = radio.mean_dbm[cells][:, mapped].astype(float)
    height = np.maximum(mean - radio.path_loss[mapped, FLOOR_DBM], 0.2)
    share = height / (height + errors.knee_db)
    full = errors.fading_db2 + errors.shadow_db2 + errors.unmapped_db2 * radio.ignorance[cells]
    variance = errors.floor_db2[mapped] * (1 + errors.floor_drift) + share**2 * full[:, None]

    own, precision = mean[: len(places)], 1 / variance[: len(places)]
    squares = precision @ (mean**2).T - 2 * (precision * own) @ mean.T
    squares += np.sum(precision * own**2, axis=1, keepdims=True)
    pull = precision * share[: len(places)]
    common = pull @ own.T - np.sum(pull * own, axis=1, keepdims=True)
    stiffness = np.sum(pull * share[: len(places)], axis=1, keepdims=True) + 1 / ANY_POWER_DB2
    squares[:, : len(places)] -= common**2 / stiffness
    # Off the route the shadowing is unknown, and so unlikely to match.
    log_variance = np.log(variance).sum(axis=1)
    spread = (
        precision @ variance.T - mapped.sum() + log_variance[: len(places), None] - log_variance
    )
    divergence = (squares + spread) / 2

    # One chance match means little to a moving vehicle, so average over each neighbourhood.
    apart = cdist(places, rivals)
    near = apart[:, : len(places)] <= r_m / 2

    def gives(nats: float, size_m: float) -> Flags:
        hardest = np.where(apart >= size_m, divergence, np.inf).min(axis=1)
        hardest = np.where(np.isfinite(hardest), hardest.clip(0, 5 * nats), 0)  # none is that far
        return near @ hardest / near.sum(axis=1) >= nats

    smallest = np.full(len(places), np.inf)
    for size in r_m * np.array([16, 8, 4, 3, 2, 1.5, 1, 0.7, 0.5, 0.3, NEAR_SHARE]):
        smallest[gives(threshold / _LOOKS_REMEMBERED, size)] = size
    return np.column_stack([places, smallest, ~gives(BLIND_NATS, r_m)])


def place_table(places: Floats, site: Site) -> dict[str, np.ndarray]:
    """The result of `survey_places` as columns."""
    latitude, longitude = site.frame().to_geodetic(places[:, :2])
    blind = np.where(places[:, 3] > 0, "yes", "no")
    return {
        "latitude": latitude,
        "longitude": longitude,
        "smallest_lie_m": places[:, 2],
        "blind": blind,
    }


def describe(places: Floats, site: Site) -> list[str]:
    """Sentences for the operator."""
    r_m, smallest = site.min_spoof_distance_m, places[:, 2]
    median, worst = (
        f"{size:.0f} m or less" if np.isfinite(size) else "no size is sure"
        for size in np.quantile(smallest, [0.5, 0.9], method="higher")
    )
    notes = [
        f"Smallest detectable lie for a moving vehicle: on half of the route, {median}; on 90% of "
        f"it, {worst}."
    ]
    ground = site.rsu_positions_m()[:, :2]
    across_m2, along_m2 = np.linalg.eigvalsh(np.cov(ground.T, bias=True))
    if across_m2 <= along_m2 / 100:
        notes.append(
            "The RSUs stand in a line, so geometry is blind to mirror images across it. Only "
            "shadowing that repeats by place can tell them apart."
        )
    blind = places[places[:, 3] > 0, :2]
    if len(blind):
        share = len(blind) / len(places)
        spots: list[str] = []
        while len(blind) and len(spots) < _MAX_LISTED:
            close = cdist(blind, blind) <= r_m
            centre = close.sum(axis=1).argmax()
            spots.append("{:.5f}, {:.5f}".format(*site.frame().to_geodetic(blind[centre])))
            blind = blind[~close[centre]]
        notes.append(
            f"Blind on {share:.0%} of the route, mostly around {'; '.join(spots)}. There a place "
            f"{r_m:g} m away sounds the same, so honest claims get `unknown`. Add an RSU away from "
            "the line of the others, or raise min_spoof_distance_m."
        )
    return notes
