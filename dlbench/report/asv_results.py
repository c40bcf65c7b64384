"""asv's stored results as a table."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from dlbench.core.errors import InputError

MEASURES = {
    "time_run": "seconds",
    "peakmem_run": "peak bytes",
    "track_card_bytes": "peak bytes",
    "track_rmse": "RMSE",
    "track_one_minus_ssim": "1 - SSIM",
}
COLUMNS = ["date", "commit", "machine", "algorithm", "device", "measure", "value", "low", "high"]
SERIES = ["machine", "benchmark", "device"]
"""Rows that agree in these follow one number from commit to commit."""


def load_history(folder: str | os.PathLike[str] = "results/asv") -> pd.DataFrame:
    """One row a commit, machine, algorithm, device and measure, oldest first.

    A time's `value` is the median of its samples, and `low` and `high` are their quartiles.
    Results of a workload that has since changed are left out.
    """
    return read_results(folder).dropna(subset="value")[COLUMNS].reset_index(drop=True)


def read_results(folder: str | os.PathLike[str] = "results/asv") -> pd.DataFrame:
    """The same with asv's own names, and with the benchmarks that `failed` or were skipped."""
    index = path = Path(folder, "benchmarks.json")
    if not index.is_file():
        raise InputError(f"{folder} holds no asv results; run `dlbench history` first.")
    rows: list[dict[str, Any]] = []
    try:
        current = json.loads(index.read_bytes())
        for path in sorted(Path(folder).glob("*/*.json")):
            if path.name != "machine.json":
                rows += _rows(json.loads(path.read_bytes()), current)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not as asv wrote it: {error}") from None
    table = pd.DataFrame(rows, columns=[*COLUMNS, "hash", "benchmark", "started", "failed"])
    table = table.astype({"value": float, "low": float, "high": float, "failed": bool})
    return table.sort_values("date", kind="stable", ignore_index=True)


def _rows(stored: dict[str, Any], current: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The rows of one commit's file. asv writes null for a failure, and NaN for a skip."""
    for name, cells in stored["results"].items():
        result = dict(zip(stored["result_columns"], cells, strict=False))
        *_, cls, method = name.split(".")
        if method not in MEASURES or result.get("version") != current.get(name, {}).get("version"):
            continue
        devices = result["params"][0]
        values, lows, highs = (
            result.get(key) or [None] * len(devices)
            for key in ("result", "stats_q_25", "stats_q_75")
        )
        for device, value, low, high in zip(devices, values, lows, highs, strict=True):
            yield {
                "date": pd.to_datetime(stored["date"], unit="ms"),
                "commit": stored["commit_hash"][:8],
                "machine": f"{stored['params']['machine']} {stored['env_name']}",
                "algorithm": cls.partition("_")[2].replace("_", "-"),
                "device": device.strip("'"),
                "measure": MEASURES[method],
                "value": value,
                "low": low or value,
                "high": high or value,
                "hash": stored["commit_hash"],
                "benchmark": name,
                "started": result.get("started_at", math.nan) / 1000,
                "failed": value is None,
            }


def label(algorithm: str, device: str) -> str:
    return algorithm if device == "cpu" else f"{algorithm} ({device})"
