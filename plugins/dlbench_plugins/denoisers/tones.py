"""Steady tones in a recording, which a long Fourier transform finds better than short patches do.

Recordings here are in units of the noise's deviation.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from dlbench import Array

SHORT, LONG, OVERLAP = 64, 2048, 4
"""The lengths of the two transforms, and how many of the long frames cover each sample."""
THRESHOLD = 0.7
"""A frequency's gain is its power in the estimate, over that power plus this."""
EVEN, STEEPNESS = 0.1, 5
"""The long transform's weight where the two are equally sparse, and its rise with its advantage."""


def with_tones(noisy: Array, estimate: Array) -> Array:
    """The estimate, moved toward a long Wiener filter wherever long frames are the sparser."""
    if len(noisy) < 2 * LONG:
        return estimate
    level = np.median(estimate)
    noisy, estimate = noisy - level, estimate - level
    advantage = uniform_filter1d(_spread(noisy, SHORT) - _spread(noisy, LONG), 2 * LONG)
    weight = (EVEN + STEEPNESS * advantage).clip(0, 1)
    if weight.any():
        estimate += weight * (_wiener(noisy, estimate) - estimate)
    return estimate + level


def _taper(length: int) -> Array:
    """A sine window whose mean square is 1."""
    return (np.sqrt(2) * np.sin(np.pi * (np.arange(length) + 0.5) / length)).astype(np.float32)


def _spectra(samples: Array, length: int, hop: int) -> Array:
    """The spectra of tapered frames. The first ends where the samples begin."""
    padded = np.pad(samples, (length, length + -len(samples) % hop), "reflect")
    return fft.rfft(sliding_window_view(padded, length)[::hop] * _taper(length), norm="ortho")


def _spread(samples: Array, length: int) -> Array:
    """At each sample, the mean log power of the frames of this length. Lower is sparser."""
    hop = length // 2
    costs = np.log1p(abs(_spectra(samples, length, hop)[:, 1:]) ** 2).mean(axis=1)
    return np.repeat((costs[1:-1] + costs[2:]) / 2, hop)[: len(samples)]


def _wiener(noisy: Array, guide: Array) -> Array:
    hop = LONG // OVERLAP
    power = abs(_spectra(guide, LONG, hop)) ** 2
    kept = _spectra(noisy, LONG, hop) * (power / (power + THRESHOLD))
    frames = (fft.irfft(kept, LONG, norm="ortho") * _taper(LONG)).reshape(-1, OVERLAP, hop)
    sums = np.zeros((len(frames) + OVERLAP - 1, hop), noisy.dtype)
    for part in range(OVERLAP):
        sums[part : part + len(frames)] += frames[:, part]
    return sums.ravel()[LONG : LONG + len(noisy)] / OVERLAP
