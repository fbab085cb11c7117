"""The paper's network: inputs scaled to [-1, 1], 10 tanh neurons and one linear output."""

from dataclasses import dataclass, fields

import numpy as np

from lvs_ros.detectors import Parameters
from lvs_ros.engine.observations import Flags, Floats
from lvs_ros.errors import CannotTrain

HIDDEN = 10
THRESHOLD = 0.5
"""Halfway between the labels: 0 for honest, 1 for a liar."""


@dataclass(frozen=True)
class Network:
    """A trained network on D inputs. Running it needs only numpy."""

    low: Floats
    """(D,) The least of each input in training. Inputs are held within `low` and `high`."""
    high: Floats
    """(D,)"""
    hidden: Floats
    """(HIDDEN, D + 1) Each neuron's weights, then its bias."""
    output: Floats
    """(HIDDEN + 1,) The weights, then the bias."""

    @classmethod
    def fit(
        cls, inputs: Floats, lying: Flags, validation: Flags, rng: np.random.Generator
    ) -> "Network":
        """Train on inputs (N, D), but for the rows marked `validation`, which say when to stop."""
        try:
            from lvs_ros.detectors.ml_lvs import marquardt
        except ModuleNotFoundError as error:
            raise CannotTrain(f"training it needs {error.name}: pip install torch") from error

        low, high = inputs.min(axis=0), inputs.max(axis=0)
        scaled = scale(inputs, low, high)
        weights = marquardt.train(
            initial_weights(inputs.shape[1], rng),
            (scaled[~validation], lying[~validation]),
            (scaled[validation], lying[validation]),
        )
        hidden, output = np.split(weights, [-HIDDEN - 1])
        return cls(low, high, hidden.reshape(HIDDEN, -1), output)

    @classmethod
    def of(cls, parameters: Parameters) -> "Network":
        return cls(**{field.name: parameters[field.name] for field in fields(cls)})

    def __call__(self, inputs: Floats) -> Floats:
        # Unlike a matrix product, einsum rounds a row the same way in a batch of any size.
        scaled = np.ascontiguousarray(scale(inputs, self.low, self.high))
        active = np.tanh(np.einsum("nd,hd->nh", scaled, self.hidden[:, :-1]) + self.hidden[:, -1])
        return np.einsum("nh,h->n", active, self.output[:-1]) + self.output[-1]


def scale(inputs: Floats, low: Floats, high: Floats) -> Floats:
    """Each column from [low, high] to [-1, 1]. One that never varied becomes zero."""
    return (2 * np.clip(inputs, low, high) - low - high) / np.where(high > low, high - low, 1)


def initial_weights(width: int, rng: np.random.Generator) -> Floats:
    """`hidden` and `output` as one vector, small enough that no neuron starts saturated."""
    hidden = rng.normal(0, 1 / np.sqrt(width), HIDDEN * (width + 1))
    return np.concatenate([hidden, rng.normal(0, 0.1, HIDDEN), [THRESHOLD]])
