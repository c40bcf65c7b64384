"""The columns of results.csv that every case has. Tasks and metrics declare the others."""

from __future__ import annotations

from typing import Literal

Status = Literal["ok", "skipped", "error", "timeout", "crashed"]
FAILURES = ("error", "timeout", "crashed")

LEADING: dict[str, type] = {
    "task": str,
    "algorithm": str,
    "params": str,
    "dataset": str,
    "status": str,
    "reason": str,
    "device": str,
    "dtype": str,
    "threads": int,
    "seed": int,
}
"""The columns before the measures, with their types."""

TRAILING: dict[str, type] = {
    # How learning went.
    "coder": str,
    "n_atoms": int,
    "iterations_run": int,
    "budget": float,
    "fill_budget": bool,
    "stopped_by_budget": bool,
    "stopped": str,
    "external_seconds": float,
    # How the parameters were chosen.
    "tuned": str,
    "tuned_by": str,
    "n_trials": int,
    "failed_trials": int,
    "tuning_seconds": float,
    # The data.
    "image": str,
    "n_train": int,
    "n_test": int,
    "n_signals": int,
    "n_features": int,
    "signal_shape": str,
    "data_rms": float,
    "data_extras": str,
    "tuned_on_data": bool,
    "settings": str,
    "precision": str,
    # How the suite shows the case.
    "table": str,
    "baseline": str,
    "rank_by": str,
    "against": str,
    # Where it ran.
    "hardware": str,
    "jobs": int,
    "commit": str,
    "source": str,
    "blas": str,
    "suite": str,
    "record": str,
    "format_version": int,
}
"""The columns after the measures. A row that was cut off shows by lacking the last one."""

TYPES = LEADING | TRAILING
TEXT = [name for name, kind in TYPES.items() if kind is str]
RESERVED = {*TYPES, "label", "seconds", "on_grid", "tuned_choice"}
"""No measure may have one of these names. The report adds the last four."""

CURVE = ["record", "iteration", "seconds"]
"""How curves.csv begins. The measures follow."""


def published(measure: str) -> str:
    """The column that holds a paper's value of a measure."""
    return f"published_{measure}"
