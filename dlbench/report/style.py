"""What all figures share: their style, their panels, and one look for each rival."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

INK, RULE = "#1c2128", "#d8dee4"
"""The colours of text and of grid lines. The page's style sheet replaces them in dark mode."""

# The three lengths share no factor, so rivals of one colour differ in both marker and dashes.
COLOURS = [
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#17becf"),
    *("#a0693f", "#e377c2", "#808890", "#b0a818", "#5b6cf0", "#00a383"),
]
MARKERS = "osD^vP<X>*h"
DASHES = ["-", (0, (4, 1.2)), (0, (1, 1)), (0, (4, 1, 1, 1)), (0, (2, 1.4))]

HOLLOW: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": 0.7}
"""The markers of curves, through which those of the curves below still show."""
DOTS: dict[str, Any] = {"linestyle": "", "markersize": 4.5, "markeredgewidth": 0}

FONT_SIZE = 7
STYLE = sns.axes_style("whitegrid") | {
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,  # finding the place anew measures every tick label
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.4,
    "lines.linewidth": 1,
    "lines.markersize": 3.6,
    "legend.fontsize": FONT_SIZE - 1,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], FONT_SIZE - 1),
    **dict.fromkeys(["xtick.major.pad", "ytick.major.pad"], 0),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
    **dict.fromkeys(["axes.edgecolor", "grid.color"], RULE),
    "axes.facecolor": "none",
}


@dataclass(frozen=True)
class Chart:
    """A figure that is ready to save, with the numbers that it shows."""

    name: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame | None = None


class Looks:
    """A colour, a marker and dashes for each rival, which are the same in every figure.

    Rivals are numbered in the order given, and neighbours differ in all three.
    """

    def __init__(self, labels: Iterable[str], width: float) -> None:
        self.numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        self.width = width

    def __getitem__(self, label: str) -> dict[str, Any]:
        number = self.numbers[label]
        return {
            "color": COLOURS[number % len(COLOURS)],
            "marker": MARKERS[number % len(MARKERS)],
            "linestyle": DASHES[number % len(DASHES)],
            "gid": f"series-{number}",  # by which the page hides it
        }

    def panels(self, titles: Sequence[str], most_across: int = 4) -> tuple[Figure, list[Any]]:
        """A figure with a panel for each title. A single panel needs no title, and gets none."""
        columns = 1 if len(titles) <= 2 else max(2, int(self.width / 1.6))
        columns = min(columns, len(titles), most_across)
        rows, across = math.ceil(len(titles) / columns), self.width / columns
        height = rows * (min(0.72 * across, 2.5) + (0.3 if len(titles) > 1 else 0.15))
        figure = Figure((self.width, height), layout="constrained")
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(titles))]
        for ax, title in zip(axes, titles if titles[1:] else [], strict=False):
            ax.set_title(textwrap.fill(title, int(14 * across)), fontsize=FONT_SIZE - 1)
        return figure, axes

    def legend(
        self, figure: Figure, labels: Iterable[str], lines: Collection[str] = (), **style: Any
    ) -> None:
        """Add the key below the panels. `lines` have no marker, and the others this `style`."""
        shown = sorted(set(labels))
        texts = [textwrap.fill(label, 36) for label in shown]
        columns = self._columns(texts)
        rows = math.ceil(sum(1 + text.count("\n") for text in texts) / columns)
        figure.set_figheight(figure.get_figheight() + 0.11 * rows + 0.05)
        legend = figure.legend(
            [Line2D([], [], **self[x] | ({"marker": ""} if x in lines else style)) for x in shown],
            [""] * len(shown),  # Matplotlib would drop a label that starts with an underscore
            loc="outside lower center",
            frameon=False,
            ncols=columns,
            columnspacing=0.8,
            handlelength=2.4,
            handletextpad=0.4,
            labelspacing=0.25,
            borderpad=0,
            borderaxespad=0.2,
        )
        entries = zip(shown, texts, legend.texts, legend.legend_handles, strict=True)
        for label, text, written, handle in entries:
            written.set_text(text)
            for artist in filter(None, (written, handle)):
                artist.set_gid(f"key-{self.numbers[label]}")

    def _columns(self, texts: list[str]) -> int:
        """The most columns in which a key with these texts fits the figure's width."""
        letters = np.array([max(map(len, text.splitlines() or [""])) for text in texts])

        def inches(count: int) -> float:
            return sum(0.3 + 0.05 * part.max() for part in np.array_split(letters, count))

        return max((n for n in range(1, len(texts) + 1) if inches(n) <= self.width), default=1)


def log_axis(axis: Any) -> None:
    """Give an x or y axis a log scale, with plain numbers as its labels."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    is_small = axis.axes.get_subplotspec().get_gridspec().ncols > 1
    subs = (1,) if high > (30 if is_small else 300) * low else (1, 3) if is_small else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=subs, numticks=4 if is_small else 8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
