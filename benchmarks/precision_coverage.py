"""How often the interval of a run that stopped when precise covers the true SNR. It takes minutes.

Each repetition draws stirs in a random order from one pool of simulated mammograms of Park's phantom, and stops by
the product's own rule. One signal is the hardest case: with several, the widest interval delays the stop.
The panel is binned 2 x 2, which keeps the paper's 72 mm field and 7 mm region at a quarter of the cost.
"""

import sys
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg
from scipy.sparse.linalg import LinearOperator, cg

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.hotelling import hotelling_observer, sphere_signals
from tomobench.analysis.images import Images
from tomobench.app.terminal import text_table
from tomobench.core.geometry import Crop
from tomobench.protocols.model import Precision
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector
from tomobench.studies.precision import judged

SIDE, REGION, DIAMETERS_MM, KV, KERMA_AT_1M_UGY, MOST_STIRS = 184, 19, (3.0,), 40, 328, 300


def simulated_pool(bench, stirs, rng):
    projector = Projector(bench, window=Crop(rows=SIDE, columns=SIDE).window(bench.panel.frame_shape))
    lights = (Illumination(arrange(bench.phantoms["variable"], rng), 0, KV, KERMA_AT_1M_UGY) for _ in range(stirs))
    return np.array([projector.line_integrals(light, rng=rng) for light in lights])


def true_snr(pool, signal):
    """sqrt(s' K^-1 s), with K the plain sample covariance of the regions at every place: no taper, no correction."""
    side, centred = len(signal), pool - pool.mean(axis=0)
    places = SIDE - side + 1

    def times_covariance(template):
        template, total = fft.rfft2(template.reshape(side, side), (SIDE, SIDE)).conj(), 0
        for image in centred:
            spectrum = fft.rfft2(image.astype(float))
            outputs = fft.irfft2(spectrum * template)[:places, :places]
            total = total + spectrum * fft.rfft2(outputs, (SIDE, SIDE)).conj()
        return fft.irfft2(total)[:side, :side].ravel() / ((len(pool) - 1) * places**2)

    tiles = sliding_window_view(centred, (side, side), axis=(1, 2))[:, ::side, ::side].reshape(-1, side**2)
    rough = linalg.cho_factor(np.cov(tiles, rowvar=False))
    shape = (side**2,) * 2
    preconditioner = LinearOperator(shape, lambda vector: linalg.cho_solve(rough, vector), dtype=float)
    covariance = LinearOperator(shape, times_covariance, dtype=float)
    template, unconverged = cg(covariance, signal.ravel(), M=preconditioner, rtol=1e-3, maxiter=30)
    assert not unconverged
    return np.sqrt(template @ signal.ravel())


def stopped(images, signals, target):
    """The stirs taken, the stirs analysed over all looks, and the final result."""
    stirs, analysed = target.min_stirs, 0
    while True:
        result = hotelling_observer(images.first(stirs), signals)
        found, analysed = judged({images.name: result}, stirs, target), analysed + stirs
        if found.reached or stirs == MOST_STIRS:
            return stirs, analysed, result
        stirs = min(found.next_stirs, MOST_STIRS)


def main(repetitions=200, pool_size=2500):
    bench, rng = load_bench("sim-park2010", {"panel.binning": 2}), np.random.default_rng(0)
    pool = simulated_pool(bench, pool_size, rng)
    geometry = bench.frame_geometry
    described = Images(
        "mammography",
        (MOST_STIRS, 1, SIDE, SIDE),
        lambda stir, view: pool[stir],
        geometry.pitch_mm,
        None,
        geometry,
        bench,
        KV,
    )
    signals = sphere_signals(described, diameters_mm=DIAMETERS_MM, region=REGION)
    truth = true_snr(pool, signals.pixels[0, 0])
    print(f"True SNR {truth:.4f}, from {pool_size} stirs; {repetitions} repetitions.", flush=True)
    rows = []
    for snr_within in (0.01, 0.003):
        target, runs = Precision(snr_within=snr_within, diameters_mm=DIAMETERS_MM), []
        for _ in range(repetitions):
            order = rng.permutation(pool_size)
            images = replace(described, read=lambda stir, view, order=order: pool[order[stir]])
            stirs, analysed, result = stopped(images, signals, target)
            low, high = result.snr_ci[0]
            runs.append((stirs, analysed / stirs, low <= truth <= high, result.snr[0] / truth - 1))
        stirs, work, covered, errors = np.transpose(runs)
        spread = f"{np.median(stirs):.0f} ({stirs.min():.0f} to {stirs.max():.0f})"
        rows.append(
            [f"{snr_within:.1%}", f"{covered.mean():.1%}", f"{errors.mean():+.3%}", spread, f"{work.mean():.1f}"]
        )
    print(text_table(["Target", "Covered", "Bias", "Stirs", "Work over one analysis"], rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
