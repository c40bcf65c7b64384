"""The default denoiser: similar patches are coded together, in a basis learned from their group.

A dictionary gives the first estimate. Each pass then finds groups in the estimate, takes the
principal axes of each group there, and shrinks the noisy group along them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import dlbench
from dlbench import Array, Context, Count

from .elad_aharon import EladAharon


class Step(NamedTuple):
    """The tuned settings of one pass. The first four become those of a `group_filter.Pass`.

    Each share is how much of the removed noise is added back to the estimate, to make the image
    that gives the axes (guide), the one that is shrunk (input), or the one that is searched.
    """

    side: float
    group: float
    threshold: float
    sharpness: float
    guide_share: float
    input_share: float
    search_share: float
    move: float
    """How far the estimate moves toward the pass's result."""


LEVELS = 15, 25, 50
SCHEDULES = [
    [
        Step(7, 48, 1.2, -0.4, 0.11, 1, 0.9, 1.15),
        Step(6, 48, 0.75, 0, -0.07, 1.1, 1, 1.35),
        Step(8, 64, 1, -0.4, -0.04, 0.45, -0.3, 1.1),
    ],
    [
        Step(8, 64, 0.75, -0.4, 0, 0.9, 0.7, 1),
        Step(7, 64, 0.75, 0, -0.07, 1.1, 0.6, 0.8),
        Step(8, 64, 1, -0.4, 0, 0.65, -0.2, 0.85),
    ],
    [
        Step(9, 64, 1.25, -1.4, 0.07, 0.95, 0.3, 1.55),
        Step(7, 64, 0.75, 0, -0.14, 0.93, 0.4, 1.1),
        Step(9, 64, 1, -0.4, 0, 0.45, -0.3, 1.15),
    ],
]
"""The passes for each sigma in `LEVELS` (white is 255), tuned on crops of `photos` and `sipi`."""


def schedule(level: float) -> list[Step]:
    """The passes for this noise level, interpolated between the tuned ones."""
    steps = np.apply_along_axis(lambda values: np.interp(level, LEVELS, values), 0, SCHEDULES)
    return [Step(*row) for row in steps.tolist()]


@dataclass(frozen=True)
class Grouped(dlbench.Denoiser):
    """Shrinks groups of similar patches in their own bases, starting from a dictionary estimate."""

    name = "grouped"
    reference = (
        "after NL-Bayes (Lebrun, Buades and Morel, 2013) and NL-Ridge (Herbreteau and Kervrann, "
        "2022)"
    )
    tuned_on = ("photos", "sipi", "classic5", "set12")  # the last two share pictures with sipi
    dtypes = ("float32",)
    spacing: Count = 4
    """The pixels between the patches that groups are formed around. More is faster."""

    def denoise_image(self, noisy: Array, sigma: float, context: Context) -> Array:
        from .group_filter import Pass, filter_groups

        if sigma == 0:
            return noisy.copy()
        first = EladAharon(
            iterations=8, n_patches=min(max(noisy.size // 16, 10_000), 60_000), gain=1.11
        )
        estimate = first.denoise_image(noisy, sigma, context) / np.float32(sigma)
        noisy = noisy / np.float32(sigma)
        for number, step in enumerate(schedule(255 * sigma / context.peak)):
            removed = noisy - estimate
            source, guide, search = (
                estimate + share * removed
                for share in (step.input_share, step.guide_share, step.search_share)
            )
            # The basis runs across pixels, then across patches, and their errors partly cancel.
            settings = Pass(
                side=round(step.side),
                group=round(step.group),
                stride=self.spacing,
                across=number % 2 == 1,
                threshold=step.threshold,
                sharpness=step.sharpness,
            )
            estimate += step.move * (filter_groups(source, guide, search, settings) - estimate)
        return estimate * np.float32(sigma)

    def smooth_image(self, image: Array, sigma: float, step: int, context: Context) -> Array:
        """One pass, in which the image is its own guide. Each step has other patches and groups."""
        from .group_filter import Pass, filter_groups

        scaled = image / np.float32(sigma)
        settings = Pass(
            side=(9, 7, 8)[step % 3],
            group=40,
            stride=self.spacing + 2,
            across=step % 2 == 1,
            threshold=1.0,
            sharpness=-1.0,
        )
        return filter_groups(scaled, scaled, scaled, settings) * np.float32(sigma)


@dlbench.hookimpl
def dlbench_denoisers() -> list[type[dlbench.Denoiser]]:
    return [Grouped]
