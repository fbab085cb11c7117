"""Training ML-LVS to the same loss, beside torch-levenberg-marquardt.

Both start from the same weights with the same damping rule, in single precision, on the whole
training set, so they take the same steps. The peer uses its fastest solver, Cholesky.
"""

import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
import torch_levenberg_marquardt as peer
from results import Result

from lvs_ros.detectors.ml_lvs import marquardt
from lvs_ros.detectors.ml_lvs.network import HIDDEN, initial_weights, scale
from lvs_ros.simulation.attacks.liars import random_claims

STEPS = 20
STARTS = 5


def examples(count: int, rsus: int, rng: np.random.Generator) -> marquardt.Examples:
    """RSS and claims on a 150 m square. Half of the claims are at least 50 m off."""
    true_m, rsu_m = rng.uniform(0, 150, (count, 2)), rng.uniform(0, 150, (rsus, 2))
    rss_dbm = rng.normal(-25 * np.log10(np.linalg.norm(true_m[:, None] - rsu_m, axis=2) + 1), 5)
    lying = np.arange(count) % 2 == 1
    false_m = random_claims(true_m, 50, np.array([[0, 0], [150, 150]]), rng)
    inputs = np.hstack([rss_dbm, np.where(lying[:, None], false_m, true_m)])
    return scale(inputs, inputs.min(axis=0), inputs.max(axis=0)), lying


def our_losses(weights: torch.Tensor, data: marquardt.Examples) -> Iterator[float]:
    return (loss for _, loss in marquardt.descend(weights, *marquardt.as_tensors(data)))


def peer_losses(weights: torch.Tensor, data: marquardt.Examples) -> Iterator[float]:
    inputs, labels = (torch.tensor(part, dtype=torch.float32) for part in data)
    layers = torch.nn.Linear(inputs.shape[1], HIDDEN), torch.nn.Tanh(), torch.nn.Linear(HIDDEN, 1)
    model, hidden = torch.nn.Sequential(*layers), weights[: -HIDDEN - 1].view(HIDDEN, -1)
    start = torch.cat([hidden[:, :-1].ravel(), hidden[:, -1], weights[-HIDDEN - 1 :]])
    torch.nn.utils.vector_to_parameters(start, model.parameters())
    # The peer averages its normal equations where we sum them.
    damping = peer.damping.StandardDampingStrategy(
        marquardt.FIRST_DAMPING / len(labels), min_value=1e-20
    )
    trainer = peer.training.LevenbergMarquardtModule(
        model, peer.loss.MSELoss(), damping, solve_method="cholesky"
    )
    return (float(trainer.training_step(inputs, labels[:, None])[1]) for _ in range(10 * STEPS))


def seconds_to(goal: float, losses: Iterator[float]) -> float:
    start = time.process_time()
    next(loss for loss in losses if loss <= goal)
    return time.process_time() - start


def measure(quick: bool) -> list[Result]:
    torch.set_num_threads(1)
    trainers: list[Callable] = [our_losses, peer_losses]
    results = []
    for count, rsus in [(500, 3)] if quick else [(500, 3), (12_000, 22)]:
        rng, totals = np.random.default_rng(0), np.zeros(2)
        data = examples(count, rsus, rng)
        for _ in range(STARTS):
            weights = torch.tensor(initial_weights(rsus + 2, rng), dtype=torch.float32)
            # The goal is a loss that both reach. Finding it warms both up.
            goal = 1.001 * max(min(islice(losses(weights, data), STEPS)) for losses in trainers)
            totals += [seconds_to(goal, losses(weights, data)) for losses in trainers]
        ours_ms, peer_ms = 1e3 * totals / STARTS
        results.append(
            Result(
                f"ML-LVS training to the same loss, {count:,} samples, {rsus} RSUs",
                peer_ms / ours_ms,
                "x torch-levenberg-marquardt",
                at_least=2,
                detail=f"{ours_ms:,.1f} ms against {peer_ms:,.1f} ms",
            )
        )
    return results
