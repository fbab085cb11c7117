import numpy as np
import pytest
from scipy import integrate, stats

from lvs_ros.evaluation.papers import link

FRAMES = 20_000


def receive(snr_db, jnr_db=-np.inf, modulation="qpsk"):
    ratios = np.full(FRAMES, float(snr_db)), np.full(FRAMES, float(jnr_db))
    return link.receive(*ratios, modulation, np.random.default_rng(0))


@pytest.mark.parametrize(("modulation", "order"), [("qpsk", 4), ("16qam", 16)])
def test_frame_loss_has_the_closed_form_for_qam_in_block_rayleigh_fading(modulation, order):
    def survives(fade):
        margin = np.sqrt(3 * 100 * fade / (order - 1))
        per_axis = 2 * (1 - order**-0.5) * stats.norm.sf(margin)
        return np.exp(-fade) * (1 - per_axis) ** (2 * 64 / np.log2(order))

    expected = integrate.quad(survives, 0, 20, points=[0.05, 0.3])[0]
    assert receive(20, modulation=modulation).intact.mean() == pytest.approx(expected, abs=0.008)


def test_the_features_measure_the_signal_and_what_is_left_beside_it():
    frames = receive(70, jnr_db=10)
    assert np.mean(10 ** (frames.gain_db / 10)) == pytest.approx(1e7, rel=0.03)
    assert np.mean(10 ** (frames.residual_db / 10)) == pytest.approx(1 + 10, rel=0.03)


def test_the_link_budget_is_the_papers():
    at_1_km = link.RADIO.rss_at_1m_dbm - 30 * link.RADIO.path_loss_exponent
    assert at_1_km == pytest.approx(23 + 8 + 3 - 128.1)
