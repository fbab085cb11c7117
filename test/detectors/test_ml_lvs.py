import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares

from lvs_ros.api import read_recording
from lvs_ros.detectors.ml_lvs import MlLvs, marquardt
from lvs_ros.detectors.ml_lvs.network import HIDDEN, Network, initial_weights, scale
from lvs_ros.engine.training import train_model
from lvs_ros.engine.windows import observe
from lvs_ros.evaluation.on_road import benchmark_error, on_road_benchmark
from lvs_ros.simulation import inject, load_scenario, simulate


def problem(width, count=300):
    """Starting weights, inputs and labels in double precision: is a point outside a circle?"""
    rng = np.random.default_rng(width)
    inputs = rng.uniform(-1, 1, (count, width))
    tensors = marquardt.as_tensors((inputs, np.hypot(inputs[:, 0], inputs[:, -1]) > 0.8))
    return torch.tensor(initial_weights(width, rng)), *(tensor.double() for tensor in tensors)


def jacobian(weights, inputs):
    """(weights, N) The closed form's two factors, multiplied out."""
    _, back, last = marquardt.answers_and_jacobian(weights, inputs)
    return torch.cat([(back[:, None] * inputs).flatten(0, 1), last])


@pytest.mark.parametrize("width", [1, 5, 24])
def test_jacobian_and_normal_equations_equal_autograd(width):
    weights, inputs, labels = problem(width, 40)
    slopes = torch.autograd.functional.jacobian(lambda w: marquardt.forward(w, inputs)[0], weights)
    torch.testing.assert_close(jacobian(weights, inputs).T, slopes)
    errors = labels - marquardt.forward(weights, inputs)[0]
    torch.testing.assert_close(
        marquardt.NormalEquations(inputs, labels).at(weights),
        (slopes.T @ slopes, slopes.T @ errors),
    )


def test_a_step_solves_the_damped_normal_equations_with_the_least_damping_that_helps():
    weights, inputs, labels = problem(3)
    answers, slopes = (
        marquardt.forward(weights, inputs)[0].numpy(),
        jacobian(weights, inputs).numpy(),
    )
    trials = (
        weights
        + torch.tensor(
            np.linalg.solve(
                slopes @ slopes.T + damping * np.eye(len(weights)),
                slopes @ (labels.numpy() - answers),
            )
        )
        for damping in 10.0 ** np.arange(-3, 10)
    )
    before = marquardt.loss(weights, inputs, labels)
    expected = next(w for w in trials if marquardt.loss(w, inputs, labels) < before)
    torch.testing.assert_close(next(marquardt.descend(weights, inputs, labels))[0], expected)


def test_descends_as_far_as_minpack():
    weights, inputs, labels = problem(2)
    labels = torch.sin(2 * inputs[0]) * inputs[1] + 0.1 * torch.tensor(
        np.sin(np.arange(300.0) ** 2)
    )
    steps = zip(range(100), marquardt.descend(weights, inputs, labels), strict=False)
    losses = [loss for _, (_, loss) in steps]
    peer = least_squares(
        lambda w: (marquardt.forward(torch.tensor(w), inputs)[0] - labels).numpy(),
        weights.numpy(),
        lambda w: jacobian(torch.tensor(w), inputs).T.numpy(),
        method="lm",
        max_nfev=300,
    )
    assert np.all(np.diff(losses) < 0)
    assert losses[-1] == pytest.approx(np.mean(peer.fun**2), rel=0.1)


def test_stops_after_six_validation_failures_in_a_row_and_keeps_the_best(monkeypatch):
    # With only an output bias b and labels of zero, the validation loss is b².
    biases = iter([5, 4, *[9] * 5, 3, *[9] * 6, 1])

    def scripted(weights, inputs, labels):
        for bias in biases:
            yield torch.cat([0 * weights[:-1], torch.tensor([float(bias)])]), 0.0

    monkeypatch.setattr(marquardt, "descend", scripted)
    examples = np.zeros((4, 1)), np.zeros(4)
    assert marquardt.train(np.append(np.zeros(3 * HIDDEN), 6), examples, examples)[-1] == 3
    assert list(biases) == [1]


def test_the_numpy_network_learns_a_circle_and_ignores_a_constant_input():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.uniform(100, 300, (1500, 2)), np.full(1500, 7.0)])
    outside = np.hypot(*(inputs[:, :2] - 200).T) > 80
    network = Network.fit(inputs[:1000], outside[:1000], np.arange(1000) < 150, rng)
    assert np.mean((network(inputs[1000:]) > 0.5) == outside[1000:]) > 0.95
    assert not scale(inputs + 1, network.low, network.high)[:, 2].any()


@pytest.fixture(scope="module")
def honest():
    return simulate(load_scenario("crossing").changed(duration_s=90, site={"window_s": 1}))


def test_the_control_does_not_hear_the_radio(honest):
    seen = observe(honest.site, honest.claims, honest.rss)
    quieter = inject(honest, [{"kind": "gain_step", "gain_db": -15}])
    changed = observe(honest.site, quieter.claims, quieter.rss)
    for claim_only in (True, False):
        learned = MlLvs.train(seen, honest.site, np.random.default_rng(0), claim_only)
        scores = (MlLvs(learned, honest.site, 0).step(s)["ml_score"] for s in (seen, changed))
        assert np.array_equal(*scores, equal_nan=True) == claim_only


def test_verifying_does_not_import_torch(honest, tmp_path):
    train_model(honest.site, honest.claims, honest.rss, only=["ml"]).save(tmp_path / "model")
    code = (
        "import sys; from lvs_ros.api import Engine, Model; model = Model.load(sys.argv[1]);"
        "Engine(model.site, model); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True, timeout=600)


def test_error_against_the_on_road_liar_on_real_measurements(real_data):
    windows = on_road_benchmark(read_recording(real_data / "powder"), 400, only=["ml"])
    assert benchmark_error(windows, "ml_score") <= 0.22
