"""Cone-beam reconstruction by the method of Feldkamp, Davis and Kress, for any arc."""

import lazy_loader

# Lazy, so that the view weights can be used without loading numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
