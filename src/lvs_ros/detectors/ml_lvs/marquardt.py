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
from threadpoolctl import threadpool_limits
from torch import Tensor

from lvs_ros.detectors.ml_lvs.network import HIDDEN
from lvs_ros.engine.observations import Floats

FIRST_DAMPING = 1e-3
MAX_DAMPING = 1e10
MAX_FAILURES = 6
MAX_STEPS = 150
ROWS_PER_PRODUCT = 1024
"""The Jacobian is made in slices that stay in the processor's cache."""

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
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def descend(weights: Tensor, inputs: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, float]]:
    """The weights and their loss after each step, until no damping gives a better one."""
    damping, current = FIRST_DAMPING, loss(weights, inputs, labels)
    identity = torch.eye(len(weights), dtype=torch.float64)
    while True:
        curvature, gradient = torch.zeros_like(identity), torch.zeros_like(identity[0])
        for part, wanted in zip(
            inputs.split(ROWS_PER_PRODUCT, dim=1), labels.split(ROWS_PER_PRODUCT), strict=True
        ):
            answers, slopes = answers_and_jacobian(weights, part)
            array = slopes.numpy()  # torch has no symmetric product, which is half the work
            curvature += torch.from_numpy(array @ array.T)
            gradient += slopes @ (wanted - answers)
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


def answers_and_jacobian(weights: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The answers (N,), and their derivatives by each weight (weights, N) in closed form."""
    answers, active = forward(weights, inputs)
    slopes = inputs.new_empty(len(weights), inputs.shape[1])
    back = weights[-HIDDEN - 1 : -1, None] * (1 - active.square())
    torch.mul(back[:, None], inputs, out=slopes[: -HIDDEN - 1].view(HIDDEN, *inputs.shape))
    slopes[-HIDDEN - 1 : -1] = active
    slopes[-1] = 1
    return answers, slopes
