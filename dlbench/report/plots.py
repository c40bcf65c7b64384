"""The figures of a run, drawn with seaborn. Each comes with the numbers that it shows."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dlbench.core.figures import Convergence, CustomFigure, Frontier, Sweep
from dlbench.core.measures import TIME, Measure

from .comparisons import Comparison
from .overview import Overview
from .paper_grids import along, sweeps
from .style import Chart, Looks, log_time, panels

MAX_PANELS = 6


def _some(group: list[Comparison]) -> tuple[list[Comparison], str]:
    """As many comparisons as a figure can hold, spread evenly, and a note if that is not all."""
    shown = group[:: math.ceil(len(group) / MAX_PANELS)]
    if len(shown) == len(group):
        return shown, ""
    return shown, f" {len(shown)} of the {len(group)} settings are shown."


def _label_axis(ax: Any, measure: Measure) -> None:
    ax.set_ylabel(measure.heading)
    if measure.format.endswith("%"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def heat_maps(overviews: list[Overview], prefix: str) -> Chart:
    heights = [len(each.ratios) + 2 for each in overviews]
    width = 3 + 1.05 * max(each.ratios.shape[1] for each in overviews)
    figure = Figure((width, 0.28 * sum(heights) + 0.3), layout="constrained")
    axes = figure.subplots(len(overviews), height_ratios=heights, squeeze=False)[:, 0]
    for each, ax in zip(overviews, axes, strict=True):
        worst = each.limit**5
        sns.heatmap(
            each.ratios.clip(1, worst).fillna(worst),
            annot=[[each.text(label, x) for x in each.ratios] for label in each.ratios.index],
            fmt="",
            cmap="OrRd",
            norm=LogNorm(1, worst),
            cbar=False,
            linewidths=1,
            yticklabels=True,
            xticklabels=[textwrap.fill(name, 14) for name in each.ratios],
            ax=ax,
        )
        ax.set(title=prefix + each.title, xlabel="", ylabel="")
        ax.tick_params(rotation=0)
    numbers = pd.concat(
        each.ratios.reset_index().melt("label", value_name="ratio").assign(panel=each.title)
        for each in overviews
    )
    caption = "Where each algorithm breaks. Darker is worse; the first tables explain the numbers."
    return Chart("overview", caption, figure, numbers)


def frontier(
    wanted: Frontier, group: list[Comparison], looks: Looks, prefix: str
) -> Iterator[Chart]:
    group = [x for x in group if {TIME.name, wanted.measure or x.quality.name} <= x.measures.keys()]
    group = [x for x in group if (wanted.measure or x.quality.name) != TIME.name]
    if not group:
        return
    shown, note = _some(group)
    figure, axes = panels(
        [each.short_title for each in shown], f"{prefix}{group[0].task}: quality against time"
    )
    numbers = []
    for comparison, ax in zip(shown, axes, strict=True):
        measure = comparison.measures[wanted.measure or comparison.quality.name]
        column = measure.name
        means = (
            comparison.rows.groupby("label", as_index=False)[["seconds", column]].mean().dropna()
        )
        means = means.sort_values("seconds").assign(panel=comparison.short_title)
        cost = means[column] * measure.sign
        front = means[~(cost >= cost.cummin().shift())]
        ax.step(front["seconds"], front[column], where="post", color="0.6", linewidth=1, zorder=0.9)
        sns.scatterplot(
            means,
            x="seconds",
            y=column,
            hue="label",
            style="label",
            s=70,
            ax=ax,
            legend=False,
            palette={label: looks[label]["color"] for label in means["label"]},
            markers={label: looks[label]["marker"] for label in means["label"]},
        )
        ax.margins(0.1)
        log_time(ax, "seconds to learn and code")
        _label_axis(ax, measure)
        _name_points(ax, front[["label", "seconds", column]], above=measure.better == "higher")
        numbers.append(means.assign(on_frontier=means.index.isin(front.index)))
    table = pd.concat(numbers)
    looks.legend(figure, table["label"])
    caption = "No algorithm is both faster and better than those on the grey line." + note
    yield Chart(wanted.name, caption, figure, table)


def _name_points(ax: Any, points: pd.DataFrame, above: bool) -> None:
    """Name each point on its empty side, unless that would cover the name before it."""
    ax.autoscale_view()
    to_share, taken = ax.transScale + ax.transLimits, (-1.0, -1.0)
    for label, x, y in points.itertuples(index=False):
        across, up = to_share.transform((x, y))
        if math.isfinite(up) and (across - taken[0] > 0.14 or abs(up - taken[1]) > 0.04):
            offset = (0, 7 if above else -13)
            ax.annotate(label, (x, y), offset, textcoords="offset points", ha="center", fontsize=8)
            taken = across, up


def convergence(
    wanted: Convergence, group: list[Comparison], curves: pd.DataFrame, looks: Looks, prefix: str
) -> Iterator[Chart]:
    shown, note = _some(group)
    x, y = wanted.against, wanted.measure
    points = [each.rows[["record", "label"]].drop_duplicates().merge(curves) for each in shown]
    if any(each[y].isna().all() for each in points):
        return
    measure = group[0].measures.get(y, Measure(y))
    heading = f"{prefix}{group[0].task}: {measure.heading} against {x}"
    figure, axes = panels([each.short_title for each in shown], heading)
    numbers = []
    for comparison, found, ax in zip(shown, points, axes, strict=True):
        means = _mean_curves(found, last=x == "seconds").assign(panel=comparison.short_title)
        _lines(means, x, y, looks, ax, markersize=5)
        log_time(ax, "seconds of learning" if x == "seconds" else x)
        _label_axis(ax, measure)
        numbers.append(means)
    table = pd.concat(numbers)
    looks.legend(figure, table["label"])
    yield Chart(wanted.name, wanted.caption + note, figure, table)


def _lines(means: pd.DataFrame, x: str, y: str, looks: Looks, ax: Any, **style: Any) -> None:
    for label, line in means.groupby("label"):
        look = looks[str(label)] | style
        sns.lineplot(line, x=x, y=y, ax=ax, estimator=None, markeredgewidth=0, **look)


def _mean_curves(points: pd.DataFrame, last: bool) -> pd.DataFrame:
    """Means at the iterations that every seed reached, and with `last`, of where each ended."""
    points = points.dropna(axis="columns", how="all")
    scores = [name for name in points if name not in ("record", "label", "iteration")]
    seeds = points.groupby("label")["record"].transform("nunique")
    common = points[points.groupby(["label", "iteration"])["record"].transform("size") == seeds]
    means = common.groupby(["label", "iteration"], as_index=False)[scores].mean()
    ends = points.groupby(["label", "record"]).tail(1)
    ends = ends.groupby("label", as_index=False)[["iteration", *scores]].mean()
    return pd.concat([means, ends] if last else [means]).drop_duplicates(["label", "iteration"])


def sweep(wanted: Sweep, group: list[Comparison], looks: Looks, prefix: str) -> Iterator[Chart]:
    """A measure against a setting, for the sets of rows in which that has three values or more."""
    x, y = wanted.setting, wanted.measure
    rows = pd.concat([each.rows for each in group])
    rows = rows.assign(**{x: along(rows, x)})
    shown = [each for each in sweeps(rows, [x]) if each[1][x].nunique() >= 3][: 2 * MAX_PANELS]
    if not shown:
        return
    measure, setting = group[0].measures.get(y, Measure(y)), wanted.label or x
    heading = f"{prefix}{group[0].task}: {measure.heading} against {setting}"
    figure, axes = panels([title for title, _ in shown], heading)
    numbers = []
    for (title, members), ax in zip(shown, axes, strict=True):
        means = members.groupby(["label", x], as_index=False)[y].mean().assign(panel=title)
        _lines(means, x, y, looks, ax)
        ax.set_xlabel(setting)
        _label_axis(ax, measure)
        numbers.append(means)
    table = pd.concat(numbers)
    looks.legend(figure, table["label"])
    yield Chart(wanted.name, "Means over seeds and images.", figure, table)


def custom(wanted: CustomFigure, group: list[Comparison], prefix: str) -> Iterator[Chart]:
    shown, note = _some(group)
    heading = f"{prefix}{group[0].task}: {wanted.name}"
    figure, axes = panels([each.short_title for each in shown], heading)
    for comparison, ax in zip(shown, axes, strict=True):
        wanted.draw(comparison.rows.copy(), ax)
    yield Chart(wanted.name, wanted.caption + note, figure)
