"""The `bm4d` package, the usual yardstick for volumes and hyperspectral scenes."""

from typing import Any, ClassVar

import dlbench
from dlbench import Array, Context


class Bm4d(dlbench.Denoiser):
    """Block matching and 4D filtering of volumes: both stages, with the normal profile."""

    name = "bm4d"
    reference = (
        "Maggioni, Katkovnik, Egiazarian and Foi, Nonlocal transform-domain filter for volumetric "
        "data denoising and reconstruction, 2013"
    )
    licence = "non-commercial use only"
    requires: ClassVar[Any] = {"bm4d": "bm4d"}
    dtypes = ("float32",)
    dimensions = (3,)

    def denoise_image(self, noisy: Array, sigma: float, context: Context) -> Array:
        import bm4d

        if min(noisy.shape) < 6:
            raise dlbench.NotApplicable("bm4d needs a volume larger than its 5x5x5 blocks")
        if sigma == 0:
            return noisy.copy()
        profile = bm4d.BM4DProfile()
        profile.num_threads = context.threads
        # Its thresholds assume that the range is 1.
        clean = bm4d.bm4d(noisy / context.peak, sigma / context.peak, profile) * context.peak
        return clean.astype(noisy.dtype)


@dlbench.hookimpl
def dlbench_denoisers() -> list[type[dlbench.Denoiser]]:
    return [Bm4d]
