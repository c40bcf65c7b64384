"""One pass of the grouped denoiser: find groups of similar patches, shrink them, and average.

Arrays have shape (channels, *sides), for any number of sides. All channels share their groups.
"""

import math
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from dlbench import Array, patches, primitives

from .block_matching import RUN, find_groups
from .group_filter import count_uses, shrink_groups

SLACK = 2 * RUN
"""Spare items at the end of the last axis, since a patch's lines are moved as whole vectors."""


class Pass(NamedTuple):
    """The settings of one pass."""

    shape: tuple[int, ...]
    """The sides of a patch."""
    window: tuple[int, ...]
    """The sides, in positions, of the neighbourhood that is searched."""
    group: int
    """The number of patches in a group."""
    stride: int
    """The distance between reference patches, around which groups are formed."""
    across: bool
    """Whether the basis runs across the patches of a group, and not across a patch's items."""
    threshold: float
    """With r = threshold / (variance + threshold), an axis's gain is (1 - r)(1 - sharpness r)."""
    sharpness: float
    trust: float = 0.0
    """A group's weight in the average is the number of axes that it keeps, to minus this power."""
    together: int = 1
    """How many neighbouring channels are shrunk as one patch."""
    sampling: int = 1
    """The search compares every so many items along the last axis."""


class _Windows:
    """Where each reference patch is searched for. At the borders its window shifts inward."""

    def __init__(self, positions: list[int], wanted: tuple[int, ...], layout: tuple[int, ...]):
        self.positions, self.layout = positions, layout
        self.sides = list(map(min, wanted, positions))
        self.numbered = [*self.sides[:-1], math.ceil(self.sides[-1] / RUN) * RUN]
        runs = np.add.outer(
            patches.line_starts(layout, self.sides), np.arange(0, self.numbered[-1], RUN)
        ).ravel()
        self.runs = np.pad(runs, (0, -len(runs) % 4))
        numbers = np.arange(RUN * len(self.runs))
        beyond = (numbers % self.numbered[-1] >= self.sides[-1]) | (numbers >= RUN * len(runs))
        self.outside = np.flatnonzero(beyond)

    def around(self, starts: tuple[Array, ...]) -> tuple[Array, Array]:
        """For the reference patches on this grid: their windows' corners, and their own numbers."""
        origins = [
            np.clip(own - side // 2, 0, count - side)
            for own, side, count in zip(starts, self.sides, self.positions, strict=True)
        ]
        inside = [own - origin for own, origin in zip(starts, origins, strict=True)]
        return (
            patches.flat_corners(self.layout, np.ix_(*origins)).ravel(),
            patches.flat_corners(self.numbered, np.ix_(*inside)).ravel(),
        )

    def blocks(self, axis: int, side: int, stride: int) -> list[Array]:
        """The reference patches along one axis, in blocks.

        Two blocks with a third between them never write to the same item, so they can run at once.
        The last takes the remainder, so that a window shifted inward stays within its reach.
        """
        count, reach = self.positions[axis], self.sides[axis]
        length = reach + side + (RUN if axis == len(self.sides) - 1 else 0)
        starts = patches.grid(count, min(stride, side))
        return np.split(starts, np.searchsorted(starts, range(length, count - reach // 2, length)))


def filter_groups(noisy: Array, guide: Array, search: Array, settings: Pass) -> Array:
    """Shrink each group of `noisy` in the principal axes of the same group of `guide`.

    Groups are the nearest patches in `search`, which may have fewer channels.
    """
    channels, *sides = noisy.shape
    shape, layout = list(map(min, settings.shape, sides)), (*sides[:-1], sides[-1] + SLACK)
    windows = _Windows(
        [n - k + 1 for n, k in zip(sides, shape, strict=True)], settings.window, layout
    )
    spare = [(0, 0)] * len(sides) + [(0, SLACK)]
    noisy, guide, search = (np.pad(x, spare).reshape(1, -1) for x in (noisy, guide, search))
    sums, uses = np.zeros_like(noisy), np.zeros(math.prod(layout), noisy.dtype)
    lines = patches.line_starts((channels, *layout), (channels, *shape)).reshape(channels, -1)
    along = np.arange(0, shape[-1], settings.sampling)
    taps = np.add.outer(lines[: search.size // uses.size], along).ravel()
    count, rule = (
        min(settings.group, math.prod(windows.sides)),
        (settings.across, settings.threshold, settings.sharpness),
    )

    def run(grids: list[tuple[Array, ...]], one: slice) -> None:
        origins, owns = windows.around(grids[one.start])
        groups = np.empty((len(origins), count), np.intp)
        where = windows.runs, windows.outside, origins, owns
        find_groups(search, taps, *where, groups)
        shares = np.ones(len(groups), noisy.dtype)
        for first in range(0, channels, settings.together):
            own = lines[first : first + settings.together].ravel()
            trust = 0.0 if first else settings.trust  # the first channel sets the shares of all
            shrink_groups(noisy, guide, groups, own, shape[-1], *rule, trust, shares, sums)
        count_uses(groups, shares, uses)

    blocks = [windows.blocks(axis, side, settings.stride) for axis, side in enumerate(shape)]
    for parities in np.ndindex(*[2] * len(sides)):
        apart = list(product(*(x[first::2] for x, first in zip(blocks, parities, strict=True))))
        primitives.map_batches(partial(run, apart), len(apart), 1)
    weights = uses.reshape(layout)
    for axis, side in enumerate(shape):  # from the uses of each corner to those of each item
        weights = uniform_filter1d(weights, side, axis, mode="constant", origin=(side - 1) // 2)
    weights = weights[..., : sides[-1]] * math.prod(shape)
    return sums.reshape(channels, *layout)[..., : sides[-1]] / weights
