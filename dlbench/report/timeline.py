"""asv's results as a table and a figure, since asv's own page needs a network."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from dlbench.core.errors import InputError

if TYPE_CHECKING:
    from .style import Chart

MEASURES = {
    "time_run": "seconds",
    "peakmem_run": "peak bytes",
    "track_rmse": "RMSE",
    "track_one_minus_ssim": "1 - SSIM",
}


def load_history(folder: str | os.PathLike[str] = "results/asv") -> pd.DataFrame:
    """One row a commit, machine, algorithm, device and measure, oldest first.

    Results of a workload that has since changed are left out.
    """
    index = Path(folder, "benchmarks.json")
    if not index.is_file():
        raise InputError(f"{folder} holds no asv results; run `dlbench history` first.")
    rows, path = [], index
    try:
        current = json.loads(index.read_bytes())
        for path in sorted(
            set(Path(folder).glob("*/*.json")) - set(Path(folder).glob("*/machine.json"))
        ):
            stored = json.loads(path.read_bytes())
            about = {
                "date": pd.to_datetime(stored["date"], unit="ms"),
                "commit": stored["commit_hash"][:8],
                "machine": f"{stored['params']['machine']} {stored['env_name']}",
            }
            for name, cells in stored["results"].items():
                result = dict(zip(stored["result_columns"], cells, strict=False))
                *_, cls, method = name.split(".")
                if method in MEASURES and result.get("version") == current.get(name, {}).get(
                    "version"
                ):
                    algorithm = cls.partition("_")[2].replace("_", "-")
                    for device, value in zip(
                        result["params"][0], result["result"] or [], strict=False
                    ):
                        found = {
                            "device": device.strip("'"),
                            "measure": MEASURES[method],
                            "value": value,
                        }
                        rows.append(about | {"algorithm": algorithm} | found)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not as asv wrote it: {error}") from None
    columns = ["date", "commit", "machine", "algorithm", "device", "measure", "value"]
    table = pd.DataFrame(rows, columns=columns).astype({"value": float}).dropna()
    return table.sort_values("date", kind="stable", ignore_index=True)


def draw(history: pd.DataFrame) -> Chart:
    """Each series as a multiple of its first value, with one panel a machine and measure."""
    import seaborn as sns

    from .style import Chart, Looks, panels

    commits = list(history["commit"].unique())
    table = history.assign(
        label=history["algorithm"] + history["device"].map({"cpu": "", "gpu": " (gpu)"}),
        step=history["commit"].map(commits.index),
    )
    table["ratio"] = table["value"] / table.groupby(["machine", "label", "measure"])[
        "value"
    ].transform("first")
    groups, looks = dict(iter(table.groupby(["machine", "measure"]))), Looks(table)
    figure, axes = panels(
        [f"{measure}, on {machine}" for machine, measure in groups], "History: lower is better"
    )
    for rows, ax in zip(groups.values(), axes, strict=True):
        for label, line in rows.groupby("label"):
            sns.lineplot(line, x="step", y="ratio", ax=ax, estimator=None, **looks[str(label)])
        ticks = range(0, len(commits), len(commits) // 12 + 1)
        ax.set_xticks(ticks, [commits[tick] for tick in ticks], rotation=45, ha="right")
        low, high = ax.get_ylim()
        ax.set(
            xlabel="commit",
            ylabel="ratio to its first result",
            ylim=(min(low, 0.98), max(high, 1.02)),
        )
    looks.legend(figure, table["label"])
    return Chart("history", "", figure, table.drop(columns="step"))
