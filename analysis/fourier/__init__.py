"""The five Fourier observers, on measured or predicted spectra."""

import lazy_loader

# Lazy, so that a prediction does not load the readers of images.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
