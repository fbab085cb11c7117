"""Where the vehicles really are."""

from dataclasses import dataclass

import numpy as np

from lvs_ros.engine.observations import Flags, Floats, Ints, Texts


@dataclass(frozen=True)
class Tracks:
    """N samples, one per vehicle per window. Each vehicle's samples are together and in order."""

    vehicle: Texts
    window: Ints
    """(N,) Counted from the start of the scenario."""
    position_m: Floats
    """(N, 2) East and north."""
    velocity_mps: Floats
    """(N, 2)"""

    def __len__(self) -> int:
        return len(self.window)

    @property
    def first(self) -> Flags:
        """(N,) The sample is its vehicle's first."""
        return np.append(True, self.vehicle[1:] != self.vehicle[:-1])


def gauss_markov(steps: Floats, columns: int, rng: np.random.Generator) -> Floats:
    """Unit-variance noise, shape (N, columns), whose neighbours correlate by exp(-steps).

    An infinite step starts a new series. The recursion x[k] = a[k] x[k-1] + e[k] is solved by
    doubling, so it takes log N passes and no loop over samples.
    """
    kept = np.exp(-steps)[:, None]
    kept[:1] = 0
    values = np.sqrt(1 - kept**2) * rng.standard_normal((len(steps), columns))
    shift = 1
    while kept[shift:].max(initial=0) > 1e-6:
        values[shift:] += kept[shift:] * values[:-shift]
        kept[shift:] = kept[shift:] * kept[:-shift]
        shift *= 2
    return values
