"""Growing Neural Gas (Fritzke, 1995), for points with missing coordinates.

It stops growing at the wanted number of nodes and never deletes one, so that the number of
clusters is a setting, as in the paper's experiments.
"""

import numpy as np

from lvs_ros.compiling import compiled
from lvs_ros.engine.observations import Floats, Ints

DRAWS = 100_000
WINNER_RATE, NEIGHBOUR_RATE = 0.05, 0.002
MAX_EDGE_AGE = 50
INSERT_EVERY = 500
ERROR_DECAY = 0.9995
MIN_MEMBERS = 20


def cluster(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Number each of the points (N, D), centred on zero, with one of at most `count` clusters."""
    draws = rng.integers(len(points), size=DRAWS)
    nodes = np.zeros((max(count, 2), points.shape[1]))
    nodes[:2] = np.nan_to_num(points[draws[:2]])
    ages = np.full((len(nodes), len(nodes)), np.inf)
    _grow(np.ascontiguousarray(points), draws, nodes, ages, np.zeros(len(nodes)))

    labels = _nearest(points, nodes)
    for _ in range(2 * count):
        sizes = np.bincount(labels, minlength=len(nodes))
        if sizes.min() >= MIN_MEMBERS:
            return labels
        # Too few members give no covariance, so the node moves into the largest cluster.
        nodes[sizes.argmin()] = np.nan_to_num(rng.choice(points[labels == sizes.argmax()]))
        labels = _nearest(points, nodes)
    sizes = np.bincount(labels, minlength=len(nodes))
    return _nearest(points, nodes[sizes >= min(MIN_MEMBERS, sizes.max())])


def _nearest(points: Floats, nodes: Floats) -> Ints:
    distance = np.isfinite(points) @ (nodes**2).T - 2 * np.nan_to_num(points) @ nodes.T
    return distance.argmin(axis=1)


@compiled
def _grow(points: Floats, draws: Ints, nodes: Floats, ages: Floats, errors: Floats) -> None:
    """Move and add `nodes`, starting from two. `ages` is infinite between nodes with no edge."""
    size, width = 2, points.shape[1]
    for step in range(len(draws)):
        point = draws[step]
        winner = second = 0
        least = next_least = np.inf
        for node in range(size):
            distance = 0.0
            for axis in range(width):
                offset = points[point, axis] - nodes[node, axis]
                distance += 0.0 if np.isnan(offset) else offset * offset
            if distance < least:
                second, next_least, winner, least = winner, least, node, distance
            elif distance < next_least:
                second, next_least = node, distance
        errors[winner] += least
        ages[winner, second] = ages[second, winner] = 0

        slowing = 1.0 if 2 * step < len(draws) else 0.2
        for node in range(size):
            errors[node] *= ERROR_DECAY
            if node == winner or ages[winner, node] <= MAX_EDGE_AGE:
                ages[winner, node] = ages[node, winner] = ages[winner, node] + 1
                rate = slowing * (WINNER_RATE if node == winner else NEIGHBOUR_RATE)
                for axis in range(width):
                    offset = points[point, axis] - nodes[node, axis]
                    nodes[node, axis] += 0.0 if np.isnan(offset) else rate * offset

        if size < len(nodes) and (step + 1) % INSERT_EVERY == 0:
            worst, partner = 0, -1
            for node in range(size):
                if errors[node] > errors[worst]:
                    worst = node
            for node in range(size):
                joined = ages[worst, node] <= MAX_EDGE_AGE
                if joined and (partner < 0 or errors[node] > errors[partner]):
                    partner = node
            if partner >= 0:
                for axis in range(width):
                    nodes[size, axis] = (nodes[worst, axis] + nodes[partner, axis]) / 2
                ages[worst, partner] = ages[partner, worst] = np.inf
                for node in (worst, partner):
                    ages[node, size] = ages[size, node] = 0
                    errors[node] /= 2
                errors[size] = errors[worst]
                size += 1
