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
    names: list[Bbox] = []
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
            reach = _distance(box, centres[label]) + radius
            is_clear = all(_distance(box, centres[x]) > reach for x in centres if x != label)
            if is_inside and is_clear and not box.padded(radius / 2).count_overlaps(names):
                names.append(box)
                break
            name.remove()


def _distance(box: Bbox, point: Any) -> float:
    return float(np.hypot(*(point - np.clip(point, box.min, box.max))))
