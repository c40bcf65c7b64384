"""Fair comparisons of dictionary learners, and a fast implementation of each.

Signals and atoms are rows. `__init__.pyi` lists the public names. Each is imported on first use, so
that the command line starts quickly.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `from dlbench import *` must not need scikit-learn, or wait for Numba.
__all__ = [name for name in _names if name not in ("simd", "sklearn")]
