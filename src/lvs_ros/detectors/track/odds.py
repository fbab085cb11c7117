"""How the log odds of a lie change with a look, a jump and a gap in the claims."""

import numpy as np

from lvs_ros.compiling import compiled_part
from lvs_ros.detectors.track.likelihood import EAST, MOVED, NORTH, cell_of
from lvs_ros.detectors.track.particles import NEAR, World
from lvs_ros.detectors.track.radio_map import GPS_ERROR_M, RadioMap

_FADE_S = 120.0
_MOST_TRUST = -2.0
"""The lowest log odds that outlast a new start. Trust is earned again, not carried elsewhere."""
LEAST_FAR = 0.8
"""How near the claim a `FAR` particle may wander, as a share of r."""
_BLIP_M = 2.5 * GPS_ERROR_M
"""Jumps that add up to less leave a position that is as good as any honest one."""
_INDEPENDENT_M, _MEMORY_LOOKS = 25.0, 8.0
"""Looks this far apart are independent, and odds against a vehicle fade over so many of them."""
_UNMAPPED_ALLOWANCE, _PARKED_ALLOWANCE = 0.3, 0.05
"""Evidence of a lie that is ignored per look and per RSU beyond three. Off the map and at a
standstill the same error repeats itself, and would add up against an honest vehicle."""
_SOFT_LIMIT = 3.0
"""Evidence beyond this in one look counts only logarithmically."""


@compiled_part
def odds_after_look(
    odds: float,
    gain: float,
    spare_rsus: int,
    cloud: np.ndarray,
    restart: bool,
    gap_s: float,
    radio: RadioMap,
) -> float:
    """The log odds of a lie after a look whose log likelihood ratio was `gain`."""
    novelty = min(cloud[MOVED, 0] / _INDEPENDENT_M, 1.0)
    if odds > 0 and not restart:
        odds *= np.exp(-novelty / _MEMORY_LOOKS - gap_s / _FADE_S)
    i, j, inside = cell_of(radio, cloud[EAST, 0], cloud[NORTH, 0])
    ignorance = radio.ignorance[i, j] if inside else 1.0
    allowance = _UNMAPPED_ALLOWANCE * novelty * ignorance**2 + _PARKED_ALLOWANCE * (1 - novelty)
    gain -= min(max(gain, 0), allowance * max(spare_rsus, 0))
    return odds + _SOFT_LIMIT * np.arcsinh(gain / _SOFT_LIMIT)


@compiled_part
def odds_after_jump(odds: float, bank: int, jump_m: float, world: World) -> float:
    """A jump is no sign of a lie much smaller than itself, and one that is undone of none."""
    if jump_m == 0 or (bank == NEAR and jump_m > LEAST_FAR * world.r_m):
        return 0.0
    return world.ceilings[bank] if jump_m > _BLIP_M else max(odds, 0.0)


@compiled_part
def odds_after_gap(odds: float, gap_s: float) -> float:
    return max(odds * np.exp(-gap_s / _FADE_S), _MOST_TRUST)
