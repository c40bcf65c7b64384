"""The task and metric interfaces, ranking by a metric, and classification."""

import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import pdist

import dlbench
import reference
from conftest import invoke
from dlbench import Measure, Outcome, Problem
from dlbench.data.user_data import open_data
from dlbench.store.safe_csv import write_csv
from dlbench.tasks.measuring import measure
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.digits import Digits
from dlbench_plugins.evaluation.atom_metrics import Coherence, UnusedAtoms
from dlbench_plugins.evaluation.classification import Classification
from test_report import results, verdict_on

TASK = """
import numpy as np
import dlbench

def bars(rows, ax):
    ax.bar(rows["label"], rows["size"])

class Sizes(dlbench.Task):
    name = {name!r}
    default_dataset = "gaussian"
    measures = (dlbench.Measure("size", better="lower"),)
    figures = (dlbench.CustomFigure("bars", bars),)

    def prepare(self, dataset, seed):
        found = self.draw(dataset, 100, 10, seed)
        return dlbench.Problem(found.train, found.test, extras={{"factor": {factor}}})

    def measure(self, algorithm, problem, bench):
        atoms = bench.learn(algorithm, bench.give(problem.train)).dictionary.atoms
        return dlbench.Outcome({{"size": len(atoms) * problem.extras["factor"]}})
"""


def test_a_task_in_a_file_draws_its_own_figure_and_runs_again_when_edited(tiny_suite, tmp_path):
    path, out, name = tmp_path / "mine.py", tmp_path / "out", "../up <b>"

    def sizes(factor):
        path.write_text(TASK.format(name=name, factor=factor))
        table = dlbench.run(tiny_suite, out, plugins=path)
        return table[table["task"] == name]["size"].tolist()

    assert (sizes(1), sizes(2)) == ([256], [512])
    assert len(list(out.glob("figures/bars-*.png"))) == 1 and not list(tmp_path.glob("*.png"))
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    assert invoke("report", out).output.count("needs the task") == 1 and list(
        out.glob("figures/bars-*")
    )
    assert "needs the task" in (out / "report.html").read_text("utf-8")
    assert invoke("report", out, "--plugin", path).exit_code == 0 and list(
        out.glob("figures/bars-*")
    )


def task_class(numbers=None, **members):
    def prepare(self, dataset, seed):
        return Problem(None, np.ones((2, 2)))

    methods = {"prepare": prepare, "measure": lambda *_: Outcome(numbers or {})}
    usual = {"name": "odd", "measures": (Measure("gain", better="higher"),)}
    return type("Odd", (dlbench.Task,), usual | methods | members)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"measures": (Measure("gain"),)}, 'better="lower"'),
        ({"measures": Measure("gain")}, "must be a tuple of measures"),
        ({"ranks_by": "gian"}, "Did you mean 'gain'"),
        ({"figures": (dlbench.Sweep("x", "sparsty", "gain"),)}, "Did you mean 'sparsity'"),
        ({"figures": (dlbench.Frontier(name="../x"),)}, "names files"),
        ({"measures": (Measure("seed", better="lower"),)}, "another column's name"),
    ],
)
def test_a_badly_declared_task_is_refused_before_it_runs(tiny_suite, tmp_path, members, words):
    with pytest.raises(dlbench.InputError, match=words):
        dlbench.run(tiny_suite, tmp_path / "out", tasks=task_class(**members))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ({}, "did not report it"),
        ({"gain": 1, "status": 2}, "not among its `measures`"),
        ({"gain": np.ones(2)}, "not a number"),
    ],
)
def test_what_a_task_reports_is_checked(numbers, words):
    task = task_class(numbers)()
    with pytest.raises(dlbench.InputError, match=words):
        measure(task, dlbench.make_learner("dct"), task.prepare(None, 0), TimedBench(0))


def test_coherence_and_unused_atoms_agree_with_plain_numpy(rng):
    atoms = rng.standard_normal((1100, 9)) * rng.uniform(0.1, 9, (1100, 1))
    codes = dlbench.encode(rng.standard_normal((500, 9)), atoms, 3)
    outcome = Outcome(dictionary=dlbench.Dense(atoms), codes=codes)
    assert Coherence().evaluate(outcome) == pytest.approx(abs(1 - pdist(atoms, "cosine")).max())
    uses = np.count_nonzero(np.asarray(codes), axis=0)
    for least in (1, 3):
        assert UnusedAtoms(least).evaluate(outcome) == np.mean(uses < least)


def test_a_metric_takes_parameters_and_ranks(tiny_suite, tmp_path):
    line = ["run", tiny_suite, "--algorithm", "ak-svd", "--algorithm", "1onb", "--seeds", 3]
    line += ["--out", tmp_path / "out", "--set", "unused_atoms.min_signals=1,50"]
    assert "in coherence" not in invoke(*line).output
    ranked = invoke(*line, "--rank-by", "coherence").output
    assert "1onb wins" in ranked and "in coherence" in ranked and "6 reused" in ranked
    table = dlbench.load_results(tmp_path / "out")
    assert (table["unused_atoms(min_signals=50)"] > table["unused_atoms"]).all()
    assert (
        "in stored numbers"
        in invoke("report", tmp_path / "out", "--rank-by", "n_parameters").output
    )
    assert "Did you mean 'coherence'" in invoke(*line, "--rank-by", "coherance").output


def test_a_metric_with_no_direction_cannot_rank(tiny_suite, tmp_path):
    class Peak(dlbench.Metric):
        name = "peak"

        def score(self, truth, estimate):
            return estimate.max()

    with pytest.raises(dlbench.InputError, match="which way is better"):
        dlbench.run(tiny_suite, tmp_path, plugins=Peak, rank_by="peak")


def test_a_notebooks_class_with_checked_fields_reaches_the_worker(tiny_suite, tmp_path, no_report):
    @dataclass(frozen=True)
    class Few(dlbench.Learner):
        name = "few"
        count: dlbench.Count = 5

        def learn(self, signals, context):
            yield dlbench.Dense.from_samples(signals, self.count, context.rng)

    assert dlbench.run(tiny_suite, tmp_path, algorithms=Few)["n_atoms"].tolist() == [5]


@dataclass(frozen=True)
class Examples(dlbench.Learner):
    name = "examples"

    def learn(self, signals, context):
        yield dlbench.Dense(reference.unit(signals[:12]))


def test_classification_agrees_with_plain_numpy():
    task = Classification(sparsity=3, n_test=60)
    problem = task.prepare(Digits(), 0)
    numbers = measure(task, Examples(), problem, TimedBench(0, "float64")).numbers
    data = Digits().signals(10**4, 60, (8, 8), dlbench.data_rng(0))
    sets = [reference.unit(data.train[data.train_labels == digit][:12]) for digit in range(10)]
    guesses = [
        np.argmin([np.linalg.norm(y - reference.omp(y, atoms, 3) @ atoms) for atoms in sets])
        for y in data.test
    ]
    assert 0.7 < numbers["accuracy"] == pytest.approx(np.mean(guesses == data.test_labels))
    assert (numbers["n_atoms"], numbers["n_parameters"]) == (120, 120 * 64)
    untrained = measure(task, dlbench.make_learner("dct"), problem, TimedBench(0)).numbers
    assert untrained["accuracy"] == pytest.approx(0.1)


@pytest.fixture
def labelled(rng, tmp_path):
    """Files whose signals lie along one axis for each class."""
    classes = rng.integers(3, size=400)
    rows = np.eye(6)[classes] * rng.uniform(2, 4, (400, 1)) + 0.2 * rng.standard_normal((400, 6))
    names = np.array(["ash", "elm", "oak"])[classes]
    pd.DataFrame(rows, columns=list("abcdef")).assign(tree=names).to_csv(
        tmp_path / "x.csv", index=False
    )
    np.savetxt(tmp_path / "bare.csv", np.c_[classes, rows], delimiter=",")
    np.savez(tmp_path / "x.npz", X=rows, y=names)
    scipy.io.savemat(tmp_path / "x.mat", {"X": rows.T, "y": classes, "cell": names.astype(object)})
    np.save(tmp_path / "x.npy", rows)
    np.save(tmp_path / "y.npy", classes)
    np.save(tmp_path / "short.npy", classes[1:])
    np.save(tmp_path / "real.npy", rows[:, 0])
    return tmp_path


@pytest.mark.parametrize(
    ("file", "labels"),
    [
        ("x.csv", "tree"),
        ("bare.csv", "1"),
        ("x.npz", "y"),
        ("x.mat", "y"),
        ("x.mat", "cell"),
        ("x.npy", "y.npy"),
    ],
)
def test_labels_stay_with_their_signals(labelled, monkeypatch, rng, file, labels):
    monkeypatch.chdir(labelled)
    found = open_data(file, None, None, print, labels=labels).signals(200, 50, (8, 8), rng)
    for rows, names in ((found.train, found.train_labels), (found.test, found.test_labels)):
        assert rows.shape[1] == 6
        assert (np.unique(names, return_inverse=True)[1] == rows.argmax(axis=1)).all()


def test_a_users_signals_are_classified(labelled, no_report, monkeypatch):
    monkeypatch.chdir(labelled)
    line = [
        "run",
        "--task",
        "classification",
        "--algorithm",
        "ak-svd",
        "--set",
        "n_atoms=1",
        "--set",
        "sparsity=1",
    ]
    assert "100.0 ± 0.0" in invoke(*line, "--data", "x.csv", "--labels", "tree").output
    assert "--labels" in invoke(*line, "--data", "x.npy").output
    for labels, words in [
        ("short.npy", "as many labels"),
        ("real.npy", "whole numbers"),
        ("y", "a .npy file"),
    ]:
        done = invoke(*line, "--data", "x.npy", "--labels", labels)
        assert done.exit_code == 1 and words in done.output


def classified(scores, **columns):
    """A table with these accuracies, by algorithm and then by seed."""
    table = results(scores, task="classification", **columns)
    return table.assign(accuracy=table["rmse"], rmse=np.nan)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"accuracy": 0.25, "iterations_run": 2}, 1, "worse"),
        ({"accuracy": 0.25, "iterations_run": 9, "stopped_by_budget": True}, 0, "a budget stopped"),
        ({"accuracy": 0.25, "data_extras": "other"}, 0, "the data differs"),
        ({"coherence": 0.9, "rank_by": "coherence"}, 1, "coherence"),
    ],
)
def test_compare_judges_any_score(tiny_suite, tmp_path, no_report, change, code, words):
    old = classified({"a": [0.9, 0.92]}, coherence=0.5, data_extras="labels")
    for name, table in (("old", old), ("new", old.assign(**change))):
        dlbench.run(tiny_suite, tmp_path / "model")  # for its catalogue, which has the metrics
        write_csv(table, tmp_path / name / "results.csv")
        shutil.copy(tmp_path / "model" / "provenance.json", tmp_path / name)
    done = invoke("compare", tmp_path / "old", tmp_path / "new")
    assert done.exit_code == code and words in " ".join(done.output.split())


def test_runs_with_other_labels_or_other_scoring_are_never_averaged(
    labelled, tiny_suite, no_report
):
    path, line = labelled / "mine.py", {"tasks": "classification", "algorithms": "dct", "seeds": 1}
    np.save(labelled / "shuffled.npy", np.load(labelled / "y.npy")[::-1])
    for name, factor in (("y", 1), ("shuffled", 2)):
        dlbench.run(
            "all", labelled / name, data=labelled / "x.npy", labels=labelled / f"{name}.npy", **line
        )
        path.write_text(
            TASK.format(name="sizes", factor=1).replace("len(atoms)", f"{factor} * len(atoms)")
        )
        dlbench.run(tiny_suite, labelled / f"code{factor}", plugins=path, tasks="sizes")
    out = ["--out", labelled / "both"]
    assert "different data" in invoke("report", labelled / "y", labelled / "shuffled", *out).output
    assert " 384" not in (
        shown := invoke("report", labelled / "code1", labelled / "code2", *out).output
    )
    assert "256" in shown and "512" in shown


def test_equal_gaps_in_a_few_counted_scores_name_no_winner():
    gaps = classified({"a": [0.75, 0.875], "b": [0.5, 0.625]})
    assert verdict_on(gaps).startswith("No winner")
