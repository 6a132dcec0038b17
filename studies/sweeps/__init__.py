"""Ranking designs of a protocol, a bench or a phantom by how well they show a lesion."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
