"""What all figures share: their style, their panels, and one look for each algorithm."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

MARKERS = "osD^vP<X>*h"
DASHES = ["-", "--", "-.", ":"]

STYLE = sns.axes_style("whitegrid") | {
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.size": 9,
    "axes.titley": 1.0,  # finding the place anew measures every tick label
}


@dataclass(frozen=True)
class Chart:
    """A figure that is ready to save, with the numbers that it shows."""

    name: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame | None = None


class Looks:
    """One colour an algorithm in every figure. Markers tell variants and close colours apart."""

    def __init__(self, table: pd.DataFrame) -> None:
        pairs = table[["label", "algorithm"]].drop_duplicates().sort_values(["algorithm", "label"])
        algorithms = list(pairs["algorithm"].unique())
        dark, light = sns.color_palette("tab10"), sns.color_palette("tab20b")
        colours = dict(
            zip(algorithms, cycle([*dark, *light[::4], *light[2::4], *light[1::4], *light[3::4]]))
        )
        variants = pairs.groupby("algorithm").cumcount()
        self._looks = {
            label: {
                "color": colours[name],
                "marker": marker,
                "linestyle": DASHES[variant % len(DASHES)],
            }
            for label, name, marker, variant in zip(
                pairs["label"], pairs["algorithm"], cycle(MARKERS), variants
            )
        }

    def __getitem__(self, label: str) -> dict[str, Any]:
        return self._looks[label]

    def legend(self, figure: Figure, labels: pd.Series) -> None:
        shown = [label for label in self._looks if label in set(labels)]
        handles = [Line2D([], [], **self[label]) for label in shown]
        texts = [textwrap.fill(label, 32) for label in shown]
        figure.legend(
            handles, texts, loc="outside right center", frameon=False, ncols=1 + len(shown) // 27
        )


def panels(titles: list[str], heading: str) -> tuple[Figure, list[Any]]:
    columns = len(titles) if len(titles) <= 3 else 2 if len(titles) == 4 else 3
    rows = math.ceil(len(titles) / columns)
    figure = Figure(
        (2.2 + (6.3 if columns == 1 else 4.6) * columns, 5.2 if rows == 1 else 3.9 * rows),
        layout="constrained",
    )
    figure.suptitle(heading)
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(textwrap.fill(title, 55), fontsize=9)
    return figure, axes


def log_time(ax: Any, label: str) -> None:
    ax.set(xscale="log", xlabel=label)
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
