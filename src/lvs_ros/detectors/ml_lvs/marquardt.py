"""Levenberg-Marquardt for the network, in torch.

Each step solves (JᵀJ + μI) δ = Jᵀe, for errors e and their Jacobian J. A step that lowers the
squared error is taken and divides the damping μ by 10; one that does not multiplies it by 10.
Weights are one vector, laid out as `network.initial_weights` gives them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from lvs_ros.detectors.ml_lvs.network import HIDDEN
from lvs_ros.engine.observations import Floats

FIRST_DAMPING = 1e-3
MAX_DAMPING = 1e10
MAX_FAILURES = 6
MAX_STEPS = 150

Examples = tuple[np.ndarray, np.ndarray]
"""Scaled inputs (N, D) and labels (N,)."""


def train(weights: Floats, training: Examples, validation: Examples) -> Floats:
    """The weights that did best in validation, once six steps in a row have failed to beat them."""
    with _one_thread():
        held_out = as_tensors(validation)
        best = torch.tensor(weights, dtype=torch.float32)
        least, failures = loss(best, *held_out), 0
        for stepped, _ in islice(descend(best, *as_tensors(training)), MAX_STEPS):
            if (error := loss(stepped, *held_out)) < least:
                best, least, failures = stepped, error, 0
            elif (failures := failures + 1) == MAX_FAILURES:
                break
        return best.double().numpy()


@contextmanager
def _one_thread() -> Iterator[None]:
    """So that the result is the same on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def descend(weights: Tensor, inputs: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, float]]:
    """The weights and their loss after each step, until no damping gives a better one."""
    damping, current = FIRST_DAMPING, loss(weights, inputs, labels)
    equations = NormalEquations(inputs, labels)
    identity = torch.eye(len(weights), dtype=torch.float64)
    while True:
        curvature, gradient = equations.at(weights)
        while True:
            factor, singular = torch.linalg.cholesky_ex(curvature + damping * identity)
            if not singular:
                step = torch.cholesky_solve(gradient[:, None], factor)[:, 0]
                trial = weights + step.to(weights.dtype)
                if (error := loss(trial, inputs, labels)) < current:
                    break
            damping *= 10
            if damping > MAX_DAMPING:
                return
        weights, current, damping = trial, error, damping / 10
        yield weights, current


def as_tensors(examples: Examples) -> tuple[Tensor, Tensor]:
    """Inputs (D + 1, N), whose last row of ones carries the biases, and labels (N,)."""
    inputs, labels = examples
    rows = np.ascontiguousarray(np.vstack([inputs.T, np.ones(len(inputs))]), np.float32)
    return torch.from_numpy(rows), torch.tensor(labels, dtype=torch.float32)


def forward(weights: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The answers (N,) and the hidden neurons' outputs (HIDDEN, N)."""
    active = torch.tanh(weights[: -HIDDEN - 1].view(HIDDEN, -1) @ inputs)
    return weights[-HIDDEN - 1 : -1] @ active + weights[-1], active


def loss(weights: Tensor, inputs: Tensor, labels: Tensor) -> float:
    """Mean squared error."""
    return float((forward(weights, inputs)[0] - labels).square().mean())


def answers_and_jacobian(weights: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The answers (N,), and their derivatives in closed form, as two factors.

    The derivative by neuron h's weight on input d is `back[h] * inputs[d]`, with `back` of shape
    (HIDDEN, N). Those by the output's weights and bias are `last`, of shape (HIDDEN + 1, N).
    """
    answers, active = forward(weights, inputs)
    back = weights[-HIDDEN - 1 : -1, None] * (1 - active.square())
    return answers, back, torch.cat([active, inputs[-1:]])


class NormalEquations:
    """JᵀJ and Jᵀe, without forming J.

    The hidden weights' block of JᵀJ sums back[g] back[h] inputs[c] inputs[d]. That is symmetric in
    the neurons and in the inputs apart, so a quarter of it is enough, and the inputs' products
    stay the same from step to step.
    """

    def __init__(self, inputs: Tensor, labels: Tensor) -> None:
        self._inputs, self._labels = inputs, labels
        self._input_pairs = _pairs(inputs)
        neurons, columns = _pair_numbers(HIDDEN), _pair_numbers(len(inputs))
        place = neurons[:, None, :, None] * len(self._input_pairs) + columns[None, :, None, :]
        self._place = place.reshape(HIDDEN * len(inputs), -1)

    def at(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        answers, back, last = answers_and_jacobian(weights, self._inputs)
        hidden = (_pairs(back) @ self._input_pairs.T).take(self._place)
        # With the errors as one more row, the gradient comes out of the same products.
        last = torch.cat([last, (self._labels - answers)[None]])
        mixed = torch.cat([(last * neuron) @ self._inputs.T for neuron in back], dim=1)
        lower = torch.cat([mixed, last @ last[:-1].T], dim=1)
        upper = torch.cat([hidden, mixed[:-1].T], dim=1)
        return torch.cat([upper, lower[:-1]]).double(), lower[-1].double()


def _pairs(rows: Tensor) -> Tensor:
    """The product of each row with itself and with every earlier row."""
    products = rows.new_empty(len(rows) * (len(rows) + 1) // 2, rows.shape[1])
    for row, part in enumerate(products.split(list(range(1, len(rows) + 1)))):
        torch.mul(rows[: row + 1], rows[row], out=part)
    return products


def _pair_numbers(count: int) -> Tensor:
    """(count, count) Where `_pairs` puts the product of two rows."""
    index = torch.arange(count)
    later = torch.maximum(index[:, None], index)
    return later * (later + 1) // 2 + torch.minimum(index[:, None], index)
