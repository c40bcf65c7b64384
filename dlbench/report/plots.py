"""The figures of a run, drawn with seaborn. Each comes with the numbers that it shows."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dlbench.core.figures import Convergence, CustomFigure, Frontier
from dlbench.core.measures import TIME, Measure

from . import captions
from .comparisons import Comparison
from .point_names import name_points
from .robustness import Robustness
from .style import DOTS, FONT_SIZE, HOLLOW, Chart, Looks, log_axis
from .sweeps import Sweep, is_number

MAX_PANELS = 8


def _some[T](group: Sequence[T]) -> tuple[Sequence[T], str]:
    """As many as a figure has panels for, spread evenly, and a note if that is not all."""
    shown = group[:: math.ceil(len(group) / MAX_PANELS)]
    if len(shown) == len(group):
        return shown, ""
    return shown, f" {len(shown)} of the {len(group)} settings are shown."


def _label_axis(ax: Any, measure: Measure, values: pd.Series) -> None:
    """Label the y axis. Times and errors that span a wide range get a log scale."""
    ax.set_ylabel(f"{measure.heading} (s)" if measure.kind == "seconds" else measure.heading)
    if measure.kind != "score" and 0 < 30 * values.min() < values.max():
        log_axis(ax.yaxis)
        return
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if measure.format.endswith("%"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def _line(ax: Any, x: Any, y: Any, look: dict[str, Any]) -> None:
    style = look | HOLLOW | {"markeredgecolor": look["color"]}
    sns.lineplot(x=x, y=y, ax=ax, estimator=None, sort=False, **style)


def _baseline(ax: Any, level: float, look: dict[str, Any]) -> None:
    ax.axhline(level, **look | {"marker": ""})


def _baseline_note(labels: Collection[str]) -> str:
    return f" Untrained, and so a level line: {captions.listing(sorted(labels))}." if labels else ""


def heat_maps(tables: list[Robustness], width: float) -> Chart:
    tables = tables[:3]
    heights = [len(each.ratios) + 6 for each in tables]
    figure = Figure((width, 0.11 * sum(heights)), layout="constrained")
    axes = figure.subplots(len(tables), height_ratios=heights, squeeze=False)[:, 0]
    for each, ax in zip(tables, axes, strict=True):
        worst = each.limit**5
        sns.heatmap(
            each.ratios.clip(1, worst).fillna(worst),
            annot=[[each.text(label, x) for x in each.ratios] for label in each.ratios.index],
            annot_kws={"fontsize": FONT_SIZE - 2},
            fmt="",
            cmap="OrRd",
            norm=LogNorm(1, worst),
            cbar=False,
            linewidths=0.5,
            yticklabels=True,
            xticklabels=True,
            ax=ax,
        )
        title = textwrap.fill(each.title.rpartition(": ")[2], 40) if tables[1:] else ""
        ax.set(title=title, xlabel="", ylabel="")
        ax.tick_params(axis="y", rotation=0)
        ax.set_xticklabels(ax.get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")
    numbers = pd.concat(
        each.ratios.reset_index().melt("label", value_name="ratio").assign(panel=each.title)
        for each in tables
    )
    caption = f"Where each algorithm breaks. Darker is worse. {tables[0].caption}"
    return Chart("overview", caption, figure, numbers)


def frontier(
    wanted: Frontier, group: list[Comparison], looks: Looks, untrained: set[str]
) -> Iterator[Chart]:
    group = [x for x in group if {TIME.name, wanted.measure or x.quality.name} <= x.measures.keys()]
    if not (group := [x for x in group if (wanted.measure or x.quality.name) != TIME.name]):
        return
    shown, note = _some(group)
    figure, axes = looks.panels([captions.short_title(each) for each in shown])
    numbers, levels = [], set()
    for comparison, ax in zip(shown, axes, strict=True):
        measure = comparison.measures[wanted.measure or comparison.quality.name]
        means = comparison.rows.groupby("label")[["seconds", measure.name]].mean()
        means = means[np.isfinite(means).all(axis=1)].sort_values("seconds")
        points = means.drop(untrained, errors="ignore") if set(means.index) - untrained else means
        cost = points[measure.name] * measure.sign
        front = points[~(cost >= cost.cummin().shift())]
        ax.step(*front.to_numpy().T, where="post", color="0.6", linewidth=0.7, zorder=0.9)
        for label, (seconds, value) in means.iterrows():
            if label in points.index:
                look = looks[str(label)] | DOTS
                sns.lineplot(x=[seconds], y=[value], ax=ax, estimator=None, **look)
            else:
                _baseline(ax, value, looks[str(label)])
                levels.add(str(label))
        ax.margins(0.12)
        log_axis(ax.xaxis)
        ax.set_xlabel("total seconds")
        _label_axis(ax, measure, means[measure.name])
        panel = captions.short_title(comparison)
        numbers.append(means.assign(panel=panel, on_frontier=means.index.isin(front.index)))
    table = pd.concat(numbers).reset_index()
    if table.empty:
        return
    looks.legend(figure, table["label"], levels, **DOTS)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for means, ax in zip(numbers, axes, strict=True):
        points = means.drop(levels, errors="ignore").sort_values("on_frontier", ascending=False)
        places = {str(label): (row.iloc[0], row.iloc[1]) for label, row in points.iterrows()}
        name_points(ax, places, {label: looks[label]["gid"] for label in places})
    caption = (
        f"{captions.capitalised(measure.heading)} against total time. No algorithm is "
        f"both faster and better than those on the grey line.{_baseline_note(levels)}{note}"
    )
    yield Chart(wanted.name, f"{caption} {captions.setup(shown)}", figure, table)


def convergence(
    wanted: Convergence,
    group: list[Comparison],
    curves: pd.DataFrame,
    looks: Looks,
    untrained: set[str],
) -> Iterator[Chart]:
    shown, note = _some(group)
    x, y = wanted.against, wanted.measure
    points = [each.rows[["record", "label"]].drop_duplicates().merge(curves) for each in shown]
    if any(each[y].isna().all() for each in points):
        return
    measure = group[0].measures.get(y, Measure(y))
    figure, axes = looks.panels([captions.short_title(each) for each in shown])
    numbers = []
    for comparison, found, ax in zip(shown, points, axes, strict=True):
        means = _mean_curves(found, last=x == "seconds")
        for place, (label, line) in enumerate(means.groupby("label")):
            if label in untrained:
                _baseline(ax, line[y].iloc[-1], looks[str(label)])
            else:  # rivals mark different points, so that curves which coincide all show
                marked = sorted({*range(place % 3, len(line), 3), len(line) - 1})
                _line(ax, line[x], line[y], looks[str(label)] | {"markevery": marked})
        log_axis(ax.xaxis)
        ax.set_xlabel("seconds of learning" if x == "seconds" else x)
        _label_axis(ax, measure, means[y])
        numbers.append(means.assign(panel=captions.short_title(comparison)))
    table = pd.concat(numbers)
    levels = untrained & set(table["label"])
    looks.legend(figure, table["label"], levels, **HOLLOW)
    opening = wanted.caption or f"{captions.capitalised(measure.heading)} against {x}."
    caption = f"{opening}{_baseline_note(levels)}{note} {captions.setup(shown)}"
    yield Chart(wanted.name, caption, figure, table)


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


def sweep(group: list[Sweep], looks: Looks) -> Chart:
    """A measure against one setting, with a panel for each choice of the other settings."""
    shown, note = _some(group)
    figure, axes = looks.panels([each.title for each in shown])
    table = pd.concat(_sweep_panel(each, ax, looks) for each, ax in zip(shown, axes, strict=True))
    looks.legend(figure, table["label"], **HOLLOW)
    first, steps = shown[0], [step for each in shown for step in each.steps]
    bands = (
        "Bands are 95% intervals of the means." if table["margin"].notna().any() else "One seed."
    )
    notes = " ".join(filter(None, [bands + note, first.note(), captions.setup(steps)]))
    caption = f"{captions.capitalised(first.measure.heading)} against {first.label}. {notes}"
    return Chart(first.declared.name, caption, figure, table)


def _sweep_panel(swept: Sweep, ax: Any, looks: Looks) -> pd.DataFrame:
    values, name = swept.values, swept.measure.name
    are_numbers = all(map(is_number, values))
    places = values if are_numbers else list(range(len(values)))
    means = pd.DataFrame(
        {"label": label, swept.setting: value, name: found.mean, "margin": found.margin, "x": x}
        for step, value, x in zip(swept.steps, values, places, strict=True)
        for label in step.ranking
        if math.isfinite((found := step.estimate(label, name)).mean)
    ).reindex(columns=["label", swept.setting, name, "margin", "x"])
    for label, line in means.groupby("label"):
        _line(ax, line["x"], line[name], looks[str(label)])
    if are_numbers and _is_geometric(values):
        ax.set_xscale("log")
        ax.minorticks_off()
    _label_axis(ax, swept.measure, means[name])
    low, high = ax.get_ylim()
    for label, line in means.groupby("label"):
        look, ends = looks[str(label)], [line[name] + side * line["margin"] for side in (-1, 1)]
        style = {"color": look["color"], "gid": look["gid"]}
        if len(line) > 1:
            ax.fill_between(line["x"], *ends, alpha=0.16, linewidth=0, **style)
        else:
            ax.vlines(line["x"], *ends, alpha=0.5, **style)
    # A wide band may leave the panel, and must not flatten the curves.
    bottom, top = ax.get_ylim()
    room = 0 if ax.get_yscale() == "log" else (high - low) / 2
    ax.set_ylim(max(bottom, low - room), min(top, high + room))
    ticks = slice(None, None, math.ceil(len(values) / 7))
    ax.set_xticks(places[ticks], [textwrap.fill(captions.value_text(x), 14) for x in values[ticks]])
    ax.set_xlabel(swept.label)
    return means.drop(columns="x").assign(panel=swept.title)


def _is_geometric(values: list[float]) -> bool:
    """Whether rising values are spaced more evenly on a log scale."""
    if values[0] <= 0 or values[-1] < 4 * values[0]:
        return False
    gaps, log_gaps = np.diff(values), np.diff(np.log(values))
    return bool(log_gaps.min() / log_gaps.max() > gaps.min() / gaps.max())


def custom(wanted: CustomFigure, group: list[Comparison], looks: Looks) -> Chart:
    shown, note = _some(group)
    figure, axes = looks.panels([captions.short_title(each) for each in shown])
    for comparison, ax in zip(shown, axes, strict=True):
        wanted.draw(comparison.rows.copy(), ax)
    return Chart(wanted.name, f"{wanted.caption}{note} {captions.setup(shown)}".strip(), figure)
