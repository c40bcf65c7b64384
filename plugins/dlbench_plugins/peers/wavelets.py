"""scikit-image's wavelet shrinkage, the usual yardstick for recordings."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import dlbench
from dlbench import Array, Context, Count


@dataclass(frozen=True)
class Wavelets(dlbench.Denoiser):
    """Wavelet shrinkage with BayesShrink's thresholds, averaged over shifts of the data."""

    name = "wavelets"
    reference = (
        "Chang, Yu and Vetterli, Adaptive wavelet thresholding for image denoising and "
        "compression, 2000; Coifman and Donoho, Translation-invariant de-noising, 1995"
    )
    licence = "BSD (scikit-image) and MIT (PyWavelets)"
    requires: ClassVar[Any] = {"pywt": "PyWavelets"}
    dimensions = (1, 2, 3)
    wavelet: str = "sym8"
    """A wavelet, by its name in PyWavelets."""
    shifts: Count = 16
    """About how many shifts are averaged, in all dimensions together."""

    def denoise_image(self, noisy: Array, sigma: float, context: Context) -> Array:
        from skimage import restoration

        if sigma == 0:
            return noisy.copy()
        options = {"sigma": sigma, "wavelet": self.wavelet, "rescale_sigma": False}
        each_way = round(self.shifts ** (1 / noisy.ndim))
        with warnings.catch_warnings(action="ignore"):  # that a short side allows few levels
            clean = restoration.cycle_spin(
                np.array(noisy),
                restoration.denoise_wavelet,
                each_way - 1,
                func_kw=options,
                workers=1,
            )
        return clean.astype(noisy.dtype)


@dlbench.hookimpl
def dlbench_denoisers() -> list[type[dlbench.Denoiser]]:
    return [Wavelets]
