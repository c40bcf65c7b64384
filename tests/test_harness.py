"""The harness's rules, against plugins that misbehave."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dlbench
import reference
from conftest import command, learner_source
from dlbench import InputError
from dlbench.store.reading import Store
from dlbench.tasks.timed_bench import TimedBench

pytestmark = pytest.mark.usefixtures("no_report")


def run(suite, out, **options):
    """The table, and how many cases were reused."""
    seen = []
    table = dlbench.run(suite, out, progress=seen.append, **options)
    return table, seen[-1].reused


def test_rows_hold_what_python_gives(tiny_suite, tmp_path):
    from dlbench_datasets.planted import Planted

    table = dlbench.run(
        tiny_suite, tmp_path, settings={"ak-svd.n_atoms": [14, 20]}, seeds=2, dtype="float64"
    )
    assert sorted(zip(table["n_atoms"], table["seed"], strict=True)) == [
        (14, 0),
        (14, 1),
        (20, 0),
        (20, 1),
    ]
    for row in table.itertuples():
        data = Planted(12, 16, 2).signals(300, 100, (8, 8), np.random.default_rng([row.seed, 1]))
        found = dlbench.learn(data.train, "ak-svd", seed=row.seed, **json.loads(row.params))
        stored = dlbench.load_dictionary(tmp_path / "dictionaries" / f"{row.record}.npz")
        np.testing.assert_array_equal(stored.atoms, found.atoms)
        for signals, error in ((data.test, row.rmse), (data.train, row.train_rmse)):
            codes = np.array([reference.omp(signal, found.atoms, 2) for signal in signals])
            assert error == pytest.approx(reference.rmse(signals, codes @ found.atoms))
    pd.testing.assert_frame_equal(dlbench.load_results(tmp_path), table)
    (tmp_path / "run.json").unlink()  # as when only the tables are passed on
    pd.testing.assert_frame_equal(dlbench.load_results(tmp_path), table, check_dtype=False)


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", {"algorithms": "ak-svf"}, "Did you mean 'ak-svd'"),
        ("", "", {"settings": {"ak-svd.n_atom": 3}}, "Did you mean 'ak-svd.n_atoms'"),
        ("", "", {"settings": {"ak-svd.n_atoms": "many"}}, "n_atoms='many'"),
        ("", "", {"settings": {"ak-svd.sparsity": 3}}, "share one sparsity"),
        ("", "", {"settings": {"sparsity": 13}}, "cannot exceed"),
        ("", "", {"datasets": "photo"}, "Did you mean 'photos'"),
        ("", "", {"tasks": "recovry"}, "Did you mean 'recovery'"),
        ("", "", {"algorithms": "omp"}, "fits none"),
        ("", "", {"timeout": "soon"}, "timeout must be"),
        ("seeds", "seed", {}, "Did you mean 'seeds'"),
        ("algorithms", "algoritms", {}, "Did you mean 'algorithms'"),
        ("n_train", "ntrain", {}, "Did you mean 'n_train'"),
        ("iterations", "iteration", {}, "Did you mean 'iterations'"),
        ("[0]", "[]", {}, "seeds"),
        ("[0]", "[0", {}, "line"),
    ],
)
def test_mistakes_fail_before_any_work(tiny_suite, tmp_path, old, new, options, message):
    tiny_suite.write_text(tiny_suite.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        dlbench.run(tiny_suite, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


GREEDY = """
class Greedy(dlbench.Dense):
    def encode(self, signals, sparsity, tolerance=None):
        return super().encode(signals, sparsity + 1)
"""
FAULTS = {
    "on_import": ("error", "ZeroDivisionError", {"header": "1 / 0"}),
    "dies_on_import": ("error", "ended the process", {"header": "os._exit(0)"}),
    "raises": ("error", "KeyError: 'oops'", {"body": "raise KeyError('oops'); yield"}),
    "hangs": ("timeout", "deadline of 3 s", {"body": "time.sleep(999); yield"}),
    "exits": ("crashed", "code 0", {"body": "raise SystemExit(0); yield"}),
    "segfaults": ("crashed", "signal 11", {"body": "import ctypes; yield ctypes.string_at(0)"}),
    "prints": (
        "ok",
        "",
        {"body": "os.write(1, b'hello'); yield dlbench.Dense(atoms)", "header": "print(1)"},
    ),
    "writes": ("error", "change its input", {"body": "signals *= 2; yield"}),
    "forces": (
        "error",
        "changed its input",
        {"body": "signals.base[:] = 1; yield dlbench.Dense(atoms)"},
    ),
    "nan": ("error", "NaN", {"body": "yield dlbench.Dense(atoms * np.nan)"}),
    "greedy": ("error", "3 non-zeros", {"body": "yield Greedy(atoms)", "header": GREEDY}),
    "silent": ("error", "no dictionary", {"body": "yield from ()"}),
    "declines": (
        "skipped",
        "too small",
        {"body": "raise dlbench.NotApplicable('too small'); yield"},
    ),
}


def test_each_fault_gets_its_row_and_costs_no_other(install, tiny_suite, tmp_path):
    for name, (_, _, parts) in FAULTS.items():
        install(f"fault_{name}", learner_source(f"fault_{name}", **parts))
    names = [*(f"fault_{name}" for name in FAULTS), "ak-svd"]
    tiny_suite.write_text(tiny_suite.read_text().replace('["ak-svd"]', json.dumps(names)))
    done = command("run", tiny_suite, "--out", tmp_path, "--timeout", "3s")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    rows = dlbench.load_results(tmp_path).set_index("algorithm")
    assert rows.at["ak-svd", "status"] == "ok"
    for name, (status, reason, _) in FAULTS.items():
        assert rows.at[f"fault_{name}", "status"] == status
        assert reason in rows.at[f"fault_{name}", "reason"]
    assert "hello" in Store(tmp_path).record(rows.at["fault_prints", "record"])["log"]
    assert "hello" not in done.stdout and "KeyError: 'oops'" in done.stdout
    listing = command("list").stdout
    assert "broken: ZeroDivisionError" in listing and "fault_prints" in listing


def test_first_calls_stay_off_the_clock(monkeypatch, rng):
    """On a clock that only the learner moves, so no real time is involved."""
    from dlbench.tasks import clock

    now, costs = [0.0], iter([100.0] + [1.0] * 99)
    monkeypatch.setattr(clock, "perf_counter", lambda: now[0])

    class Lazy(dlbench.Learner):
        name = "lazy"

        def learn(self, signals, context):
            for _ in range(7):
                now[0] += next(costs)
                yield dlbench.Dense(signals[:4])

    bench = TimedBench(seed=0)
    learned = bench.learn(Lazy(), rng.standard_normal((9, 4)), None)
    assert bench.costs.learn_seconds == 7
    assert [(each.iteration, each.seconds) for each in learned.snapshots] == [
        (i, i) for i in (1, 2, 3, 5, 7)
    ]
    bench = TimedBench(seed=0, budget=4.5)
    bench.learn(Lazy(), rng.standard_normal((9, 4)), None)
    capped = bench.costs.columns()
    assert (capped["learn_seconds"], capped["iterations_run"], capped["stopped_by_budget"]) == (
        4,
        4,
        True,
    )


PIXELS = """
import numpy as np, dlbench, os

class Pixels(dlbench.ImageSet):
    name = "pixels"
    def images(self):
        return {"only": np.load(os.environ["PIXELS"])}

@dlbench.hookimpl
def dlbench_datasets():
    return [Pixels]
"""


def test_reuse_follows_content_and_not_order_or_place(
    install, tiny_suite, tmp_path, rng, monkeypatch
):
    folder = install("method_a", learner_source("a", header="from . import helper"))
    (folder / "helper.py").write_text("X = 1\n")
    install("method_b", learner_source("b"))
    install("pixel_set", PIXELS)
    image = rng.random((64, 64))
    np.save(tmp_path / "image.npy", image)
    monkeypatch.setenv("PIXELS", str(tmp_path / "image.npy"))

    def reused(*names, out="out", **options):
        table, count = run(
            tiny_suite, tmp_path / out, algorithms=names, datasets="pixels", **options
        )
        assert (table["status"] == "ok").all()
        return count

    assert reused("a", "b") == 0
    (tmp_path / "out").rename(tmp_path / "moved")
    assert reused("b", "a", out="moved") == 2
    (tmp_path / "moved").rename(tmp_path / "out")
    (folder / "helper.py").write_text("X = 2\n")
    assert reused("b") == 1
    assert reused("a", "b") == 1
    image[20, 20] += 0.01
    np.save(tmp_path / "image.npy", image)
    assert reused("a", "b") == 0
    assert reused("a", threads=3) == 0
    assert reused("a", fresh=True) == 0
    for record in (tmp_path / "out" / "records").iterdir():
        assert str(tmp_path) not in record.read_text()
        record.write_text(record.read_text()[:50])
    assert reused("a") == 0


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_keeps_its_cases_leaves_no_worker_and_resumes(
    install, tiny_suite, tmp_path, stop
):
    mark = tmp_path / "pid"
    body = f"""
    if not os.path.exists({str(mark)!r}):
        with open({str(mark)!r}, "w") as file:
            file.write(str(os.getpid()))
        time.sleep(999)
    yield dlbench.Dense(atoms)
    """
    install("stalls", learner_source("stalls", body))
    names = ["--algorithm", "ak-svd", "--algorithm", "stalls"]
    process = subprocess.Popen(
        [sys.executable, "-m", "dlbench", "run", tiny_suite, "--out", tmp_path / "out", *names],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: mark.exists() and mark.read_text())
    process.send_signal(getattr(signal, stop))
    assert b"Traceback" not in process.communicate(timeout=60)[1] and process.returncode != 0
    wait_for(lambda: not alive(mark.read_text()))
    assert list(dlbench.load_results(tmp_path / "out")["algorithm"]) == ["ak-svd"]
    table, reused = run(tiny_suite, tmp_path / "out", algorithms=["ak-svd", "stalls"])
    assert reused == 1 and list(table["status"]) == ["ok", "ok"]


def test_a_full_disk_loses_only_the_case_being_stored(tiny_suite, tmp_path, monkeypatch):
    write, records = Path.write_bytes, []

    def fill_up(path, text, **options):
        records.extend([path] * (path.parent.name == "records"))
        if len(records) > 1:
            write(path, text[:20], **options)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, text, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(OSError, match="No space"):
            dlbench.run(tiny_suite, tmp_path, seeds=3)
    assert len(list((tmp_path / "records").iterdir())) == 1
    table, reused = run(tiny_suite, tmp_path, seeds=3)
    assert reused == 1 and list(table["status"]) == ["ok"] * 3


def test_names_stay_text(install, tiny_suite, tmp_path):
    names = ["=1+1", "../../<script>alert(1)</script>", "[/bold] $\\frac$ _x"]
    for i, name in enumerate(names):
        install(f"odd_{i}", learner_source(name))
    out = tmp_path / "a" / "b" / "out"
    done = command("run", tiny_suite, "--out", out, *(f"--algorithm={name}" for name in names))
    assert done.returncode == 0 and all(name in done.stdout for name in names)
    assert all(out in path.parents for path in (tmp_path / "a").rglob("*") if path.is_file())
    for path in out.rglob("*.csv"):
        assert (
            not pd.read_csv(path, dtype=str)
            .fillna("")
            .map(lambda x: x.startswith("="))
            .any(axis=None)
        )
    assert list(dlbench.load_results(out)["algorithm"]) == names
    assert list(dlbench.load_results(out / "results.csv")["algorithm"]) == names
