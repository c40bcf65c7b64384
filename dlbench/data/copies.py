"""Finding copies and near-copies, which must not lie on both sides of a held-out split."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import sparse, spatial
from scipy.sparse import csgraph

from dlbench.core import digests
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array, unit_rows

from . import sampling

LIMITS = (0.08, 1 / 60), (0.005, 1 / 15)
"""Pairs of limits on a cluster: (its scatter over the data's typical spread, its share of rows).

A cluster within both limits of either pair is one signal repeated, and not a class of signals.
"""
SKETCH_FEATURES = 24
TREES = 16
TREE_FEATURES = 12
SAME_OUTLINE, SAME_DETAIL = 0.95, 0.8
"""The correlations above which two images show the same picture."""


def row_groups(rows: Array) -> Array:
    """Return a group number, from 0 up, for each float64 row. Copies and near-copies share one.

    Near-copies are a cluster that is both tight and isolated: no other row is within twice the
    distance that links its own. Data that is merely dense has no such gaps, and stays apart.
    """
    rows = np.ascontiguousarray(rows + 0.0)  # no minus zero
    whole_rows = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, firsts, kinds = np.unique(whole_rows, return_index=True, return_inverse=True)
    if len(firsts) * LIMITS[-1][1] <= 2:
        return kinds
    rng, points = np.random.default_rng(0), rows[firsts]
    points -= np.median(points[:: len(points) // 10_000 + 1], axis=0)
    if points.shape[1] > SKETCH_FEATURES:  # a random projection nearly keeps ratios of distances
        points = points @ rng.standard_normal((points.shape[1], SKETCH_FEATURES))
    leaders = _leaders(points, _spanning_tree(points, rng))
    return np.unique(leaders, return_inverse=True)[1][kinds]


def _spanning_tree(points: Array, rng: np.random.Generator) -> sparse.coo_array:
    """Approximate the minimum spanning tree, by linking neighbours in random k-d trees."""
    shape = len(points), len(points)
    links = sparse.csr_array(shape)
    for _ in range(TREES):
        turned = points @ rng.standard_normal((points.shape[1], TREE_FEATURES))
        order = spatial.KDTree(turned, leafsize=2).indices
        ordered = points[order]
        for lag in (1, 2):
            steps = ordered[lag:] - ordered[:-lag]
            lengths = np.sqrt(np.vecdot(steps, steps)).clip(1e-300)  # zero would be no link
            links = links.maximum(sparse.csr_array((lengths, (order[lag:], order[:-lag])), shape))
        links = csgraph.minimum_spanning_tree(links)
    return sparse.coo_array(links)


def _leaders(points: Array, tree: sparse.coo_array) -> Array:
    """For each point, the first point of the largest tight and isolated cluster that holds it."""
    everyone = np.arange(len(points))
    leaders, octaves = everyone.copy(), np.ceil(np.log2(tree.data))
    typical = np.median(np.vecdot(points, points))
    for octave in np.unique(octaves):
        short, next_longer = octaves <= octave, octaves == octave + 1
        links = sparse.csr_array((short[short], (tree.row[short], tree.col[short])), tree.shape)
        _, clusters = csgraph.connected_components(links, directed=False)
        _, firsts, sizes = np.unique(clusters, return_index=True, return_counts=True)
        centres = sparse.csr_array((1 / sizes[clusters], (clusters, everyone))) @ points
        offsets = points - centres[clusters]
        scatter = np.bincount(clusters, np.vecdot(offsets, offsets)) / sizes
        # A strong signal's copies may scatter more, but not by as much as a signal's own detail.
        spread = np.clip(np.vecdot(centres, centres), typical, 25 * typical)
        within = [(scatter <= a**2 * spread) & (sizes < b * len(points)) for a, b in LIMITS]
        copies = np.any(within, axis=0) & (sizes > 1)
        copies[clusters[tree.row[next_longer]]] = copies[clusters[tree.col[next_longer]]] = False
        leaders = np.where(copies[clusters], firsts[clusters], leaders)
    return leaders


def image_originals(images: Sequence[Array]) -> list[int]:
    """For each grey image, the index of the first that shows the same picture: often its own.

    Brightness, contrast, size and slight noise do not matter. The fine detail must agree as well as
    the outline, so images that only share a background or their lighting are different.
    """
    outlines = np.array([_pattern(image, (8, 8)) for image in images])
    exact: dict[str, int] = {}
    originals: list[int] = []
    for index, image in enumerate(images):
        twin = exact.setdefault(digests.of_array(image), index)
        if twin == index:
            likeness = outlines[:index] @ outlines[index]
            alike = np.flatnonzero(likeness > SAME_OUTLINE)
            likeliest = alike[np.argsort(-likeness[alike])[:4]]
            twin = next((int(i) for i in likeliest if _same_detail(images[i], image)), index)
        originals.append(index if twin == index else originals[twin])
    return originals


def _same_detail(first: Array, second: Array) -> bool:
    """Whether two images' fine detail is correlated enough for them to be the same picture."""
    height, width = np.min([first.shape, second.shape, (256, 256)], axis=0)
    if min(height, width) < 16:  # too few pixels to tell a copy from chance
        return False
    shape = int(height), int(width)
    return bool(_pattern(first, shape) @ _pattern(second, shape) > SAME_DETAIL)


def _pattern(image: Array, shape: Shape) -> Array:
    """The image at this size, less the mean of each 8x8 tile, as a unit vector."""
    resized = Image.fromarray(image.astype(np.float32)).resize([*shape[::-1]], Image.Resampling.BOX)
    tiles = sampling.centred(sampling.tiles(np.asarray(resized), (8, 8)))
    return unit_rows(tiles.reshape(1, -1))[0][0]
