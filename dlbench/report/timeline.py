"""The history as a figure, since asv's own page needs a network."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns

from .asv_results import COLUMNS, SERIES, label
from .figure_files import Rendered
from .style import INK, STYLE, Chart, Looks, log_axis

WIDTH = 8.0
MOST_TICKS = 12


def draw(results: pd.DataFrame, order: Sequence[str], flagged: Collection[int]) -> Rendered:
    """Each series as a multiple of its first value, with one panel a machine and measure.

    `order` is git's, which settles it among commits of one date. The `flagged` rows get a ring.
    """
    places = {commit: place for place, commit in enumerate(order)}
    table = results.assign(place=results["hash"].map(places), flagged=results.index.isin(flagged))
    table = table.dropna(subset="value").sort_values(["date", "place"])
    commits = list(table["commit"].unique())
    table["label"] = list(map(label, table["algorithm"], table["device"]))
    table["step"] = table["commit"].map(commits.index)
    table["ratio"] = table["value"] / table.groupby(SERIES)["value"].transform("first")
    groups = dict(iter(table.groupby(["machine", "measure"])))
    looks = Looks(sorted(set(table["label"])), WIDTH)
    with mpl.rc_context(STYLE):
        titles = [f"{measure}, on {machine}" for machine, measure in groups]
        figure, axes = looks.panels(titles, most_across=2)
        for rows, ax in zip(groups.values(), axes, strict=True):
            _panel(rows, ax, looks)
            ticks = range(0, len(commits), len(commits) // MOST_TICKS + 1)
            ax.set_xticks(ticks, [commits[tick] for tick in ticks], rotation=30, ha="right")
            ax.set_xlim(-0.5, len(commits) - 0.5)
        looks.legend(figure, table["label"])
        figure.suptitle("Lower is better. Bars are quartiles of times. A ring marks a regression.")
        numbers = table[[*COLUMNS, "label", "ratio", "flagged"]]
        return Rendered.of(Chart("history", "", figure, numbers), "", "history")


def _panel(rows: pd.DataFrame, ax: Any, looks: Looks) -> None:
    # Rivals stand side by side, so that their bars do not hide each other.
    shift = 0.4 * ((rows["label"].map(looks.numbers) + 0.5) / len(looks.numbers) - 0.5)
    rows = rows.assign(x=rows["step"] + shift)
    for name, line in rows.groupby("label"):
        look, scale = looks[str(name)], line["ratio"] / line["value"]
        sns.lineplot(line, x="x", y="ratio", ax=ax, estimator=None, markeredgewidth=0, **look)
        ax.vlines(line["x"], scale * line["low"], scale * line["high"], look["color"])
    flagged = rows[rows["flagged"]]
    ax.scatter(flagged["x"], flagged["ratio"], s=90, facecolor="none", edgecolor=INK, zorder=3)
    low, high = ax.get_ylim()
    if 0 < 10 * rows["ratio"].min() < rows["ratio"].max():
        log_axis(ax.yaxis)
    else:
        ax.set_ylim(min(low, 0.98), max(high, 1.02))
    ax.set(xlabel="", ylabel="ratio to its first result")
