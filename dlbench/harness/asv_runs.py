"""Benchmarking commits with asv, so that each has a parent to be judged against."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import io
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import pandas as pd

from dlbench.core.errors import InputError, Unavailable
from dlbench.report.asv_results import SERIES, read_results
from dlbench.report.regressions import Commit, steps

from . import gpu_probe

ROUNDS = 3
"""A flagged commit and its ancestor are measured again in turns, this many times each."""


def _git(*arguments: str) -> str:
    """What git prints. That is nothing outside a repository."""
    done = subprocess.run(["git", *arguments], capture_output=True)
    return "" if done.returncode else done.stdout.decode(errors="replace")


def known_commits() -> dict[str, Commit]:
    """The commits of every branch by their hashes, with ancestors first."""
    log = _git("log", "--all", "--topo-order", "--reverse", "-z", "--format=%H%n%P%n%s")
    entries = (entry.split("\n", 2) for entry in log.split("\0") if entry)
    return {name: Commit(parents.partition(" ")[0], subject) for name, parents, subject in entries}


def has_uncommitted_changes() -> bool:
    return bool(_git("status", "--porcelain", "--untracked-files=no", "--", ":!results"))


def check_setup() -> None:
    if not Path("asv.conf.json").is_file():
        raise InputError(
            "There is no asv.conf.json here. Run this at the top of a clone or a plugin."
        )
    if not importlib.util.find_spec("asv"):
        raise Unavailable("asv is not installed: pip install asv virtualenv")
    if not _git("rev-parse", "--verify", "HEAD"):
        raise InputError("asv benchmarks commits, and there is none here. Commit the code first.")


def benchmark(
    wanted: str, patterns: Sequence[str], commits: Mapping[str, Commit]
) -> tuple[pd.DataFrame, int]:
    """Measure a range of commits. Return all results, with theirs `fresh`, and asv's exit code.

    A parent with no stored result is measured too. A stored one may be from a quieter hour or
    from older libraries, so whatever looks worse than it is measured again on both sides.
    """
    from asv.machine import Machine

    with redirect_stdout(io.StringIO()):  # asv would print its questions, and answer them itself
        Machine.load(interactive=True, use_defaults=True)
    start = time.time()
    code = _asv(*(f"--bench={pattern}" for pattern in patterns), "--", wanted)
    results = read_results()
    fresh = results[results["started"] >= start]
    keys = set(_keys(fresh))

    parents = {name: commit.parent for name, commit in commits.items() if commit.parent}
    needed = fresh.assign(hash=fresh["hash"].map(parents)).dropna(subset="hash")
    if not (lacking := needed[~_keys(needed).isin(_keys(results))]).empty:
        _asv_on(lacking["hash"], lacking["benchmark"])
        results = read_results()

    own = _keys(results).isin(keys)
    doubts = [
        (step.old, step.new)
        for step in steps(results, commits)
        if step.is_worse and step.old is not None and step.ratio > 1 and own[step.new.Index]
    ]
    if rows := [row for pair in doubts for row in pair]:
        turns = ["--interleave-rounds", f"--attribute=rounds={ROUNDS}"]
        _asv_on((row.hash for row in rows), (row.benchmark for row in rows), *turns)
        results = read_results()
    return results.assign(fresh=_keys(results).isin(keys)), code


def _keys(results: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(results[["hash", *SERIES]])


def _asv_on(hashes: Iterable[str], benchmarks: Iterable[str], *options: str) -> None:
    chosen = [f"--bench=^{re.escape(name)}\\b" for name in dict.fromkeys(benchmarks)]
    with tempfile.TemporaryDirectory() as scratch:
        listing = Path(scratch, "commits")
        listing.write_text("\n".join(dict.fromkeys(hashes)))
        _asv(*options, *chosen, f"HASHFILE:{listing}")


@cache
def _cupy_to_install() -> str:
    """The CuPy that works here, as a requirement for asv.conf.json to install. Empty if none."""
    if gpu_probe.probe().problem:
        return ""
    name = importlib.metadata.packages_distributions()["cupy"][0]
    return f"{name}[ctk]=={importlib.metadata.version(name)}"


def _asv(*arguments: str) -> int:
    # A plugin's asv.conf.json calls `dlbench lend-packages`, which must be this dlbench.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return subprocess.run(
        [sys.executable, "-m", "asv", "run", "--show-stderr", *arguments],
        stdin=subprocess.DEVNULL,
        env=os.environ | {"PATH": path, "DLBENCH_ASV_CUPY": _cupy_to_install()},
    ).returncode
