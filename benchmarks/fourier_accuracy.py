"""The measured Fourier observers against exact values on Gaussian backgrounds, and PW against Hotelling."""

import numpy as np
from backgrounds import BENCH, Gaussian, spheres, stirred
from scipy import fft

from tomobench.analysis.fourier import OBSERVERS, Band, Display, fourier_observers, respond
from tomobench.analysis.hotelling import hotelling_observer
from tomobench.app.terminal import text_table

STUDIES, STIRS, SIDE = 40, 10, 370
PITCH_MM = BENCH.panel.frame_pitch_mm


def exact(background, signals):
    grid, views = len(background.power), signals.shape[1]
    clutter = fft.fft2(fft.irfft2(background.power)).real.ravel()
    noise = (background.between_views[..., None] * clutter + np.eye(views)[..., None]) * PITCH_MM**2
    spectra = fft.fft2(signals, (grid, grid)).reshape(len(signals), views, -1) * PITCH_MM**2
    responses = respond(spectra, noise, Band.of_fft((grid, grid), PITCH_MM), Display())
    return {name: response.dprime for name, response in responses.items()}


def gaussian():
    rows, rng = [], np.random.default_rng(0)
    for views, knee in ((1, 0.03), (1, 0.3), (3, 0.3)):
        background, signals = Gaussian(views, knee), spheres(views, 47, (1, 4, 7))
        truth = exact(background, signals)
        found = [
            fourier_observers(background.draw(STIRS, SIDE, rng), signals, pitch_mm=PITCH_MM) for _ in range(STUDIES)
        ]
        cells = []
        for name in OBSERVERS:
            errors = np.mean([one.dprime[name].value for one in found], axis=0) / truth[name] - 1
            low, high = np.moveaxis([one.dprime[name].ci for one in found], -1, 0)
            covered = np.mean((low < truth[name]) & (truth[name] < high))
            cells.append(f"{errors[np.abs(errors).argmax()]:+.1%}, {covered:.0%}")
        rows.append((views, knee, *cells))
    print(f"Worst mean error of three spheres, and coverage: {STUDIES} studies of {STIRS} x {SIDE} x {SIDE}")
    print(text_table(["Views", "Knee (1/pixel)", *OBSERVERS], rows))


def against_hotelling():
    images, sizes_mm = stirred(range(20), [0], SIDE, SIDE), (1, 3, 5, 7)
    pw = fourier_observers(images, spheres(1, 47, sizes_mm), pitch_mm=PITCH_MM).dprime["PW"].value
    rows = [
        (region, *(f"{ratio:.3f}" for ratio in hotelling_observer(images, spheres(1, region, sizes_mm)).snr / pw))
        for region in (37, 47, 75)
    ]
    print("\nHotelling's SNR over PW's d', on one view of the stirred phantom (20 stirs, sharp spheres)")
    print(text_table(["Region", *(f"{size} mm" for size in sizes_mm)], rows))


if __name__ == "__main__":
    gaussian()
    against_hotelling()
