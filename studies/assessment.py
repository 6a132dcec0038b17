"""Both kinds of observer on every series of a session, for spheres of several sizes."""

from dataclasses import dataclass, field

from tomobench.analysis.detectability import series_ratios
from tomobench.analysis.fourier import FourierDetectability, fourier_observers
from tomobench.analysis.hotelling import Detectability, hotelling_observer
from tomobench.analysis.images import Images
from tomobench.analysis.statistics import Estimate
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent


@dataclass
class Assessment:
    """By series. One that an observer cannot score has the reason in `refusals`."""

    hotelling: dict[str, Detectability] = field(default_factory=dict)
    fourier: dict[str, FourierDetectability] = field(default_factory=dict)
    ratios: dict[tuple[str, str], Estimate] = field(default_factory=dict)
    """The Hotelling SNR of each series over that of the first series on the same phantom."""
    refusals: dict[str, str] = field(default_factory=dict)


def assess(series: dict[str, Images], *, progress: Progress = silent) -> Assessment:
    found = Assessment()
    for done, (name, images) in enumerate(series.items()):
        progress("Analysing", done, len(series))
        try:
            found.hotelling[name] = hotelling_observer(images, progress=progress)
            found.fourier[name] = fourier_observers(images, progress=progress)
        except InputError as refusal:
            found.refusals[name] = str(refusal)
    progress("Analysing", len(series), len(series))
    found.ratios = series_ratios(found.hotelling, series)
    return found
