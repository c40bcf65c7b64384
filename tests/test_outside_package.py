"""Another package adds a task, a coder and a structure, with no change to dlbench."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
from conftest import TINY_SUITE, command, invoke
from dlbench_datasets.planted import Planted

EXAMPLES = Path(__file__).parents[1] / "examples"
HOOKS = """
import dlbench
from .own_coder import Refitted
from .own_structure import ShrunkAxes
from .own_task import Compression

@dlbench.hookimpl
def dlbench_tasks(): return [Compression]
@dlbench.hookimpl
def dlbench_coders(): return [Refitted]
@dlbench.hookimpl
def dlbench_learners(): return [ShrunkAxes]
"""


@pytest.fixture
def package(install):
    folder = install("outsider", HOOKS)
    for path in EXAMPLES.glob("own_*.py"):
        (folder / path.name).write_bytes(path.read_bytes())
    return folder


def test_its_task_joins_all_and_gets_a_table_a_verdict_and_figures(package, tmp_path):
    out = tmp_path / "out"
    rivals = [
        "--algorithm",
        "dct",
        "--algorithm",
        "1onb",
        "--task",
        "compression",
        "--set",
        "bits=4,6,8",
    ]
    done = invoke("run", "--all", *rivals, "--out", out)
    assert done.exit_code == 0 and "SNR (dB)" in done.output
    table = dlbench.load_results(out)
    assert len(table) == 18 and table["snr"].between(1, 30).all() and table["learn_seconds"].all()

    # The report is the same where the package is not installed.
    page = (out / "report.html").read_text("utf-8")
    again = command("report", out, "--out", tmp_path / "again", env={"HOME": str(tmp_path)})
    assert again.returncode == 0 and (tmp_path / "again" / "report.html").read_text("utf-8") == page
    means = table[table["settings"].str.contains('"bits": 8')].groupby("algorithm")["snr"].mean()
    assert f"{means.idxmax()} wins: better than {means.idxmin()} by {np.ptp(means):.2f} ±" in page
    assert "Signal over error, after rounding." in page
    assert {x.name for x in (out / "figures").glob("*.png")} == {
        "frontier-compression.png",
        "bits-compression.png",
    }


@pytest.mark.parametrize("learner", ["ak-svd", "mini-batch"])
def test_its_coder_trains_and_scores_built_in_learners(package, tmp_path, no_report, learner):
    suite = tmp_path / "suite.toml"
    suite.write_text(TINY_SUITE.replace("ak-svd", learner))
    settings = {"coder": "refitted", "refitted.ridge": 0.01}
    row = dlbench.run(suite, tmp_path / "out", settings=settings, dtype="float64").iloc[0]
    assert row["coder"] == "refitted(ridge=0.01)" and row["coder"] in row["params"]

    data = Planted(12, 16, 2).signals(300, 100, (8, 8), dlbench.data_rng(0))
    coder, sizes = dlbench.make_coder("refitted", ridge=0.01), {"n_atoms": 16, "iterations": 3}
    atoms = dlbench.learn(data.train, learner, coder=coder, sparsity=2, **sizes).atoms
    assert not np.allclose(atoms, dlbench.learn(data.train, learner, sparsity=2, **sizes).atoms)
    codes = np.asarray(coder.encode(data.test, atoms, 2, None))
    assert row["rmse"] == pytest.approx(np.sqrt(np.mean((data.test - codes @ atoms) ** 2)))
    assert row["omp_rmse"] < row["rmse"]


def test_editing_its_coder_runs_only_the_cases_that_use_it_again(
    package, tiny_suite, tmp_path, no_report
):
    def reused():
        seen, settings = [], {"ak-svd.coder": ["omp", "refitted"]}
        dlbench.run(tiny_suite, tmp_path / "out", settings=settings, progress=seen.append)
        return seen[-1].reused

    assert (reused(), reused()) == (0, 2)
    path = package / "own_coder.py"
    path.write_text(path.read_text().replace("-abs(products)", "-products"))
    assert reused() == 1


def test_its_structure_survives_a_run_a_save_and_a_load(package, tmp_path):
    signals = 100 + np.random.default_rng(0).laplace(size=(2000, 10))
    np.save(tmp_path / "raised.npy", signals)
    options = {"tasks": "representation", "algorithms": "shrunk-axes"}
    row = dlbench.run("quick", tmp_path / "out", data=tmp_path / "raised.npy", **options).iloc[0]
    assert row["rmse"] < 1 and row["omp_rmse"] < row["rmse"]  # the bias counts in both scores
    assert (row["coder"], row["n_parameters"]) == ("top-k", 210)

    path = tmp_path / "out" / "dictionaries" / f"{row['record']}.npz"
    loaded = dlbench.load_dictionary(path)
    assert type(loaded).__name__ == "Autoencoder"
    assert_allclose(loaded.decoder_bias, 100, atol=0.3)
    assert_array_equal(loaded.encoder, 0.95 * loaded.decoder)

    # A new process finds the class by itself. Without the package, it says what is missing.
    script = f"import dlbench; print(dlbench.load_dictionary({str(path)!r}))"
    line, options = [sys.executable, "-c", script], {"capture_output": True, "text": True}
    assert subprocess.run(line, **options).stdout.startswith("Autoencoder(")
    assert "'outsider.own_structure'" in subprocess.run(line, env={}, **options).stderr
    plain = dlbench.load_dictionary(path, atoms_only=True)
    assert type(plain) is dlbench.Dense
    assert_array_equal(plain.decoder_bias, loaded.decoder_bias)


@pytest.mark.parametrize("name", ["refitted", "shrunk-axes", "compression"])
def test_each_passes_the_checks_and_explains_its_parameters(package, name):
    dlbench.check(name)
    words = {"refitted": "the diagonal", "shrunk-axes": "multiplies", "compression": "The bits of"}
    assert words[name] in invoke("list", name).output
