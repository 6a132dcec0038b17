import numpy as np
import pytest
from scipy import signal, special

from tomobench.analysis.quality import detective_quantum_efficiency, edge_mtf


@pytest.mark.parametrize("lag", [0.0, 0.1])
def test_a_photon_counter_has_the_dqe_of_its_aperture_whatever_its_lag(lag):
    rows, columns = np.indices((128, 128))
    edge = np.clip(columns - 60 - 0.043 * rows, 0, 1)
    counted = np.random.default_rng(0).poisson(0.7 * 5000 * 0.2**2, (42, 256, 256))
    floods = signal.lfilter([1 - lag], [1, -lag], counted, axis=0)[2:]
    measured = detective_quantum_efficiency(
        floods / floods.mean(), edge_mtf(edge, pitch_mm=0.2), photons_per_mm2=5000, pitch_mm=0.2
    )
    ratio = measured.dqe / (0.7 * special.sinc(0.2 * measured.frequency_per_mm) ** 2)
    assert measured.lag_factor == pytest.approx((1 + lag) / (1 - lag), rel=0.015)
    assert ratio.mean() == pytest.approx(1, abs=0.02)
    assert np.std((ratio - ratio.mean()) / measured.relative_error) == pytest.approx(1, abs=0.35)
