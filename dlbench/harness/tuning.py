"""Tuning: run each case's trials on validation data, and give it the parameters of the best.

Every seed chooses for itself. Seeds split the same data in different ways, so one seed's training
signals are among another's test signals, and a choice that they shared would have seen those.
"""

from __future__ import annotations

import math
from dataclasses import replace

from dlbench.core.measures import Measure
from dlbench.store.catalogue import Catalogue
from dlbench.store.columns import FAILURES, Status
from dlbench.store.formats import Content
from dlbench.store.reading import Store

from .case import Case, Result
from .case_loop import Loop


def tune(cases: list[Case], catalogue: Catalogue, loop: Loop) -> tuple[list[Case], list[Content]]:
    """The cases with their chosen parameters, and a row of results for each trial."""
    trials = [trial for case in cases for trial in case.trials]
    if not trials:
        return cases, []
    for case in cases:
        if not case.trials:
            loop.problems.vetted(case)  # a mistake in these should show before any trial runs
    names, store = loop.run(trials), Store(loop.folder.path)
    lost = {"status": "error", "reason": "its record was lost"}
    rows = {
        x: (store.record(x) or {"row": lost})["row"] | {"record": x} for x in dict.fromkeys(names)
    }
    in_order, chosen = iter(names), []
    for case in cases:
        own = [rows[next(in_order)] for _ in case.trials]
        chosen.append(_choose(case, own, catalogue) if own else case)
    return chosen, [{"chosen": False} | row for row in rows.values()]


def _choose(case: Case, rows: list[Content], catalogue: Catalogue) -> Case:
    """The case with the parameters of its best trial, whose row is marked as `chosen`."""
    good = [place for place, row in enumerate(rows) if row["status"] == "ok"]
    labels = case.labels | {
        "n_trials": len(rows),
        "failed_trials": len(rows) - len(good),
        "tuning_seconds": sum(map(_seconds, rows)),
    }
    for measure in _measures(case, catalogue):
        costs = {place: _cost(rows[place], measure) for place in good}
        if scored := [place for place in good if not math.isnan(costs[place])]:
            best = min(scored, key=costs.__getitem__)
            rows[best] |= {"chosen": True}
            trial, labels = case.trials[best], labels | {"tuned_by": measure.name}
            return replace(
                case, algorithm=trial.algorithm, given=trial.given, labels=labels, trials=()
            )
    worst = next((row for row in rows if row["status"] in FAILURES), rows[0])
    status: Status = "error" if worst["status"] == "ok" else worst["status"]
    reason = f"no trial of its tuning gave a score: {worst['reason'] or 'each was NaN'}"
    return replace(case, labels=labels, trials=(), verdict=Result(status, reason))


def _measures(case: Case, catalogue: Catalogue) -> list[Measure]:
    """What may decide, in order: the measure that ranks, and then the task's other scores."""
    known, layout = catalogue.measures(case.task.name), catalogue.layout(case.task.name)
    ranking = [known[name] for name in (case.labels["rank_by"], layout.ranks_by) if name]
    return ranking + [x for x in layout.measures if x.better and x.kind in ("score", "error")]


def _seconds(row: Content) -> float:
    return (row.get("learn_seconds") or 0) + (row.get("encode_seconds") or 0)


def _cost(row: Content, measure: Measure) -> float:
    value = _seconds(row) if measure.name == "seconds" else row.get(measure.name)
    return math.nan if value is None else measure.sign * value
