"""The default denoiser: similar patches are coded together, in a basis learned from their group.

A dictionary gives the first estimate. Each pass then finds groups in the estimate, takes the
principal axes of each group there, and shrinks the noisy group along them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

import dlbench
from dlbench import Array, Context, Count, patches

from .elad_aharon import EladAharon
from .schedules import WINDOWS, schedule_for

SEARCHED = 3
"""Groups are found in this many of the strongest axes."""
BASELINE = 128
"""A recording is searched less its running mean over this many samples."""
USUAL_SPACING = 6
GAIN = 1.11
FEW_PATCHES, TOO_FEW_PATCHES = 4000, 400
"""An image with fewer patches than these learns a small dictionary, or none."""
SMOOTHING_SIDES = {1: (96, 48, 64), 2: (9, 7, 8), 3: (5, 4, 4)}
SMOOTHING_STRIDES = {1: 24, 2: 6, 3: 4}
"""The patches of inpainting's steps in turn, and their distance, by number of dimensions."""


@dataclass(frozen=True)
class Grouped(dlbench.Denoiser):
    """Shrinks groups of similar patches in their own bases, starting from a dictionary estimate.

    Colours and bands share their groups. In a recording, steady tones then go through a long Wiener
    filter.
    """

    name = "grouped"
    reference = (
        "after NL-Bayes (Lebrun, Buades and Morel, 2013) and NL-Ridge (Herbreteau and Kervrann, "
        "2022)"
    )
    tuned_on = ("photos", "sipi", "classic5", "set12")  # the last two share pictures with sipi
    dtypes = ("float32",)
    dimensions = (1, 2, 3)
    spacing: Count = USUAL_SPACING
    """The pixels between the patches that groups are formed around. More is faster.

    Other arrays than grey images have distances of their own, which grow in proportion.
    """

    def denoise_image(self, noisy: Array, sigma: float, context: Context) -> Array:
        return self.denoise_axes(noisy[None], sigma, context)[0]

    def denoise_axes(self, noisy: Array, sigma: float, context: Context) -> Array:
        from scipy.ndimage import uniform_filter1d

        from .finish import finished
        from .group_pass import Pass, filter_groups
        from .tones import with_tones

        if sigma == 0:
            return noisy.copy()
        planes = noisy.reshape(len(noisy), *_long_sides(noisy.shape[1:]))
        dimensions, unit = planes.ndim - 1, np.float32(sigma)
        estimate = _first_estimate(planes, sigma, context) / unit
        planes = planes / unit
        for layout, step in schedule_for(dimensions, len(planes)).at(255 * sigma / context.peak):
            removed = planes - estimate
            source, guide = (estimate + x * removed for x in (step.input_share, step.guide_share))
            search = estimate[:SEARCHED] + step.search_share * removed[:SEARCHED]
            if dimensions == 1:  # like shapes should match, wherever the baseline has drifted
                search -= uniform_filter1d(estimate[:SEARCHED], BASELINE)
            settings = Pass(
                shape=(min(round(step.side), _longest_side(planes)),) * dimensions,
                group=round(step.group),
                threshold=step.threshold,
                sharpness=step.sharpness,
                trust=step.trust,
                **layout._replace(stride=self._spaced(layout.stride))._asdict(),
            )
            estimate += step.move * (filter_groups(source, guide, search, settings) - estimate)
        if dimensions == 1:
            estimate = np.stack(list(map(with_tones, planes, estimate)))
        elif dimensions == 2 and len(planes) == 1:
            estimate = finished(planes[0], estimate[0])
        return estimate.reshape(noisy.shape) * unit

    def smooth_image(self, image: Array, sigma: float, step: int, context: Context) -> Array:
        """One pass, in which the image is its own guide. Each step has other patches and groups."""
        from .group_pass import Pass, filter_groups

        scaled = image.reshape(1, *_long_sides(image.shape)) / np.float32(sigma)
        dimensions = scaled.ndim - 1
        settings = Pass(
            shape=(SMOOTHING_SIDES[dimensions][step % 3],) * dimensions,
            window=WINDOWS[dimensions],
            group=40,
            stride=self._spaced(SMOOTHING_STRIDES[dimensions]),
            across=step % 2 == 1,
            threshold=1.0,
            sharpness=-1.0,
        )
        smooth = filter_groups(scaled, scaled, scaled, settings)
        return smooth.reshape(image.shape) * np.float32(sigma)

    def _spaced(self, stride: int) -> int:
        return max(round(stride * self.spacing / USUAL_SPACING), 1)


def _long_sides(sides: tuple[int, ...]) -> list[int]:
    """The sides without those of length 1, so that one long row counts as a recording."""
    return [side for side in sides if side > 1] if max(sides) >= 256 else list(sides)


def _longest_side(planes: Array) -> int:
    """A short recording needs short patches, or it has too few to learn from."""
    return max(planes.shape[1] // 8, 4) if planes.ndim == 2 else max(planes.shape[1:])


def _first_estimate(planes: Array, sigma: float, context: Context) -> Array:
    """Each plane, coded in a dictionary that is learned on it."""
    if len(context.patch_shape or ()) != planes.ndim - 1:
        context = replace(context, patch_shape=patches.usual_shape(planes.shape[1:]))
    shape = tuple(min(side, _longest_side(planes)) for side in context.patch_shape or ())
    context = replace(context, patch_shape=shape)
    count = math.prod(max(n - k + 1, 1) for n, k in zip(planes.shape[1:], shape, strict=True))
    first = EladAharon(
        iterations=8, n_patches=min(max(planes[0].size // 16, 10_000), 60_000), gain=GAIN
    )
    if planes.ndim == 3 and count < FEW_PATCHES:  # a full dictionary would learn the noise itself
        first = replace(first, n_atoms=100, iterations=max(8 * count // FEW_PATCHES, 1))
    if planes.ndim == 3 and count < TOO_FEW_PATCHES:
        return np.stack([_by_cosines(plane, sigma, shape) for plane in planes])
    weaker = (replace(context, peak=min(context.peak, float(np.ptp(x)))) for x in planes[1:])
    pairs = zip(planes, [context, *weaker], strict=True)
    return np.stack([first.denoise_image(plane, sigma, own) for plane, own in pairs])


def _by_cosines(plane: Array, sigma: float, shape: tuple[int, ...]) -> Array:
    shape = tuple(map(min, shape, plane.shape))
    signals = patches.sample(plane, shape, 1, np.random.default_rng(0))
    cosines = dlbench.learn(signals, "dct", patch_shape=shape)
    return patches.restore(plane, cosines, shape, patches.tolerance_for(sigma, shape))


@dlbench.hookimpl
def dlbench_denoisers() -> list[type[dlbench.Denoiser]]:
    return [Grouped]
