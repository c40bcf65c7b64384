"""Writing names beside points, only where they cover nothing and cannot be mistaken."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.transforms import Bbox

from .style import FONT_SIZE

RADIUS = 3.2
"""The space that a marker takes, in points."""
SIDES = [(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)]
ACROSS, UP = {-1: "right", 0: "center", 1: "left"}, {-1: "top", 0: "center", 1: "bottom"}


def name_points(
    ax: Any, points: Mapping[str, tuple[float, float]], gids: Mapping[str, str]
) -> None:
    """Name, in order, the points that have a free side. The figure's layout must be final."""
    radius = RADIUS * ax.figure.dpi / 72
    centres = {label: ax.transData.transform(point) for label, point in points.items()}
    taken = [Bbox([centre - radius, centre + radius]) for centre in centres.values()]
    for label in points:
        for across, up in SIDES:
            name = ax.annotate(
                label,
                points[label],
                (1.1 * RADIUS * across, 1.1 * RADIUS * up),
                textcoords="offset points",
                ha=ACROSS[across],
                va=UP[up],
                fontsize=FONT_SIZE - 1,
                gid=gids[label],
            )
            box = name.get_window_extent()
            is_inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            nearest = min(centres, key=lambda other: _distance(box, centres[other]))
            if is_inside and nearest == label and not box.count_overlaps(taken):
                taken.append(box)
                break
            name.remove()


def _distance(box: Bbox, point: Any) -> float:
    return float(np.hypot(*(point - np.clip(point, box.min, box.max))))
