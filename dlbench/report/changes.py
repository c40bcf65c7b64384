"""What became faster, slower, better or worse between two runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dlbench.core.errors import InputError
from dlbench.core.measures import Measure
from dlbench.core.parameters import show
from dlbench.store.columns import FAILURES
from dlbench.store.reading import Run

from . import labels
from .comparisons import rounding_floor
from .statistics import estimate

KEYS = ["task", "dataset", "settings", "precision", "table", "variant", "seed", "image"]
SAME = ["algorithm", "params", "device", "fill_budget"]
COLLAPSE = 1.25
"""A single case whose error grows by this factor, or whose score falls by it, is a change."""
NOTABLE_COLLAPSE = 4
"""So is a single case whose score falls by this many times the change that is `notable` for it."""
SMALLEST_SECONDS, SMALLEST_LEARNING_SECONDS = 0.001, 0.005
"""A change of less time than this is scheduling, whatever its ratio."""

Finding = tuple[str, ...]
"""The fields of a `Change`, without the problem and the algorithm."""


@dataclass(frozen=True)
class Change:
    verdict: str
    problem: str
    algorithm: str
    measure: str = ""
    old: str = ""
    new: str = ""
    change: str = ""

    @property
    def is_regression(self) -> bool:
        return self.verdict in ("slower", "worse", "fails")


def _direction(changes: pd.Series, threshold: float) -> int:
    """The sign of the mean change, or 0 unless that is past the threshold and steady.

    It is steady if its interval excludes zero, or if every case moved by half the threshold.
    """
    found = estimate(changes)
    steady = found.sign != 0 or bool((changes * np.sign(found.mean) > threshold / 2).all())
    return int(np.sign(found.mean)) if abs(found.mean) > threshold and steady else 0


def _stopped(pairs: pd.DataFrame) -> pd.Series:
    """Where a budget stopped either side."""
    return pairs["stopped_by_budget_old"].astype(bool) | pairs["stopped_by_budget_new"].astype(bool)


def _sides(pairs: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """The measure's values in the columns "old" and "new"."""
    values = pairs.reindex(columns=[f"{measure.name}_old", f"{measure.name}_new"])
    return values.set_axis(["old", "new"], axis="columns")


def _errors(pairs: pd.DataFrame, measure: Measure, runs: tuple[Run, Run]) -> pd.DataFrame:
    """Old and new errors. Where a budget stopped either, at the last iteration that both scored."""
    errors = _sides(pairs, measure)
    uneven = _stopped(pairs) & (pairs["iterations_run_old"] != pairs["iterations_run_new"])
    for index, row in pairs[uneven].iterrows():
        before, after = (
            run.curves[run.curves["record"] == row[f"record_{side}"]]
            for run, side in zip(runs, ("old", "new"), strict=True)
        )
        common = _sides(before.merge(after, on="iteration", suffixes=("_old", "_new")), measure)
        errors.loc[index] = common.to_numpy(float)[-1] if len(common) else np.nan
    floors = rounding_floor(pairs.rename(columns=lambda name: name.removesuffix("_old")))
    return errors.clip(lower=floors, axis=0).dropna()


def _collapse(measure: Measure, values: pd.DataFrame, pairs: pd.DataFrame) -> Finding:
    """The change for single cases that got far worse. `values` are their old and new ones."""
    case = pairs.loc[values.index[0]]
    where = f"seed {case['seed']} {case['image']}".strip()
    shown = map(measure.text, values.iloc[0])
    return "worse", measure.heading, *shown, f"{len(values)} of {len(pairs)} cases: {where}"


def _score_changes(pairs: pd.DataFrame, measure: Measure, worse: float) -> Iterator[Finding]:
    """Changes in a score. Cases that a budget stopped at different iterations are left out."""
    uneven = _stopped(pairs) & (pairs["iterations_run_old"] != pairs["iterations_run_new"])
    if uneven.any():
        yield "not compared", f"{measure.heading} in {uneven.sum()} cases that a budget stopped"
    values = _sides(pairs[~uneven], measure).replace([np.inf, -np.inf], np.nan).dropna()
    if values.empty:
        return
    level = abs(values["old"].mean())
    losses = measure.sign * (values["new"] - values["old"])
    collapse = NOTABLE_COLLAPSE * measure.notable if measure.notable else (1 - 1 / COLLAPSE) * level
    if sign := _direction(losses, measure.notable or worse * level):
        yield "worse" if sign > 0 else "better", measure.heading, *map(measure.text, values.mean())
    elif (lost := values[losses > collapse]).size:
        yield _collapse(measure, lost, pairs)


def _error_changes(
    pairs: pd.DataFrame, measure: Measure, runs: tuple[Run, Run], worse: float
) -> Iterator[Finding]:
    errors = _errors(pairs, measure, runs)
    logs = np.log(errors["new"] / errors["old"])
    if sign := _direction(logs, np.log1p(worse)):
        means, change = map(measure.text, errors.mean()), f"{np.expm1(logs.mean()):+.1%}"
        yield "worse" if sign > 0 else "better", measure.heading, *means, change
    # Seeds that agree prove a small change, but a mean's interval would hide one that collapses.
    if sign <= 0 and (collapsed := logs[logs > np.log(max(COLLAPSE, 1 + worse))]).size:
        yield _collapse(measure, errors.loc[collapsed.sort_values(ascending=False).index], pairs)


def _time_changes(pairs: pd.DataFrame, measure: Measure, slower: float) -> Iterator[Finding]:
    times, smallest = _sides(pairs, measure), SMALLEST_SECONDS
    if measure.name == "learn_seconds":  # under a budget, a slower learner does fewer iterations
        ratio = pairs["iterations_run_old"] / pairs["iterations_run_new"]
        times["new"] *= ratio.where(_stopped(pairs), 1)
        smallest = SMALLEST_LEARNING_SECONDS
    logs, means = np.log(times["new"] / times["old"]).dropna(), times.mean()
    if (sign := _direction(logs, np.log(slower))) and abs(means["new"] - means["old"]) > smallest:
        change = f"x{np.exp(logs.mean()):.2f}"
        yield "slower" if sign > 0 else "faster", measure.heading, *map(measure.text, means), change


def _changes(
    pairs: pd.DataFrame, runs: tuple[Run, Run], slower: float, worse: float
) -> Iterator[Finding]:
    """What changed for one algorithm on one problem."""
    broke = pairs[(pairs["status_old"] == "ok") & (pairs["status_new"] != "ok")]
    if len(broke):
        yield "fails", "status", "ok", broke["status_new"].iloc[0], broke["reason_new"].iloc[0]
    if (pairs["status_old"].isin(FAILURES) & (pairs["status_new"] == "ok")).any():
        yield "mended", "status"
    both = pairs[(pairs["status_old"] == "ok") & (pairs["status_new"] == "ok")]
    if both.empty:
        return
    same_signals = np.allclose(both["data_rms_old"], both["data_rms_new"], rtol=1e-5, atol=0)
    if not same_signals or (both["data_extras_old"] != both["data_extras_new"]).any():
        yield "not compared", "the data differs"
        return
    sides = [both[f"params_{side}"].iloc[0] for side in ("old", "new")]
    if sides[0] != sides[1]:
        yield "note", "parameters", *(show(labels.varying(sides)[text]) for text in sides)
    # The measures that rank the task or either run are compared, and so is the task's main error.
    task, catalogue = pairs["task"].iloc[0], runs[0].catalogue | runs[1].catalogue
    layout, known = catalogue.layout(task), catalogue.measures(task)
    asked = [layout.ranks_by, *both["rank_by_old"].unique(), *both["rank_by_new"].unique()]
    errors = [measure for measure in layout.measures if measure.kind == "error"]
    for measure in dict.fromkeys([*(known[name] for name in asked if name in known), *errors[:1]]):
        if measure.kind == "error":
            yield from _error_changes(both, measure, runs, worse)
        elif measure.kind != "seconds":
            yield from _score_changes(both, measure, worse)
    if any((both[f"{name}_old"] != both[f"{name}_new"]).any() for name in labels.MACHINE):
        yield "not compared", "time: the hardware, threads or jobs differ"
        return
    for measure in layout.measures:
        if measure.kind == "seconds":
            yield from _time_changes(both, measure, slower)


def compare(old: Run, new: Run, slower: float, worse: float) -> tuple[list[Change], int]:
    """The changes, with regressions first, and how many results the two runs share."""
    before, after = (labels.labelled(run.table) for run in (old, new))
    # Rows pair by their parameters. Failing that they pair by name, as when a default has changed.
    exact = [rows[KEYS[:5] + SAME].astype(str).agg("|".join, axis=1) for rows in (before, after)]
    before, after = (
        rows.assign(variant=own.where(own.isin(other), rows["label"])).drop_duplicates(KEYS)
        for rows, own, other in zip((before, after), exact, exact[::-1], strict=True)
    )
    pairs = before.merge(after, how="outer", on=KEYS, suffixes=("_old", "_new"))
    if pairs.dropna(subset=["status_old", "status_new"]).empty:
        raise InputError(
            "The two runs have no case in common. Cases pair by task, data, settings, "
            "precision and seed."
        )
    found, shared = [], 0
    for task, rows in pairs.groupby("task"):
        differences = labels.varying(rows["settings"].unique())
        several = [name for name in ("table", "dataset", "precision") if rows[name].nunique() > 1]
        for _, members in rows.groupby(KEYS[:6]):
            first, matched = members.iloc[0], members.dropna(subset=["status_old", "status_new"])
            parts = [str(task), *first[several], show(differences[first["settings"]])]
            about = (
                ", ".join(filter(None, parts)),
                members[["label_new", "label_old"]].stack().dropna().iloc[0],
            )
            if matched.empty:
                found.append(
                    Change(
                        "only old" if members["status_old"].notna().any() else "only new", *about
                    )
                )
            elif lacking := int(members["status_new"].isna().sum()):
                count = f"{lacking} of {members['status_old'].count()} cases are not in the new run"
                found.append(Change("missing", *about, change=count))
            shared += bool((matched["status_new"] == "ok").any())
            found += [
                Change(verdict, *about, *rest)
                for verdict, *rest in _changes(matched, (old, new), slower, worse)
            ]
    for side, run in (("old", old), ("new", new)):
        if run.missing:
            count = f"{run.missing} planned cases have no result"
            found.append(Change("cut short", f"the {side} run", "", change=count))
    return sorted(found, key=lambda change: (not change.is_regression, change.verdict)), shared
