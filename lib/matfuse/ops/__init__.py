"""Graph operators with no parameters of their own: neighbours, voxels and fused convolutions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
