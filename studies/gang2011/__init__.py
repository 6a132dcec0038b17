"""The study of Gang et al. 2011 on the simulated bench."""

import lazy_loader

# Lazy, so that cutting regions from a session loads no bench.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
