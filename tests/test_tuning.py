"""Tuning chooses on validation data, and scores only its choice on the test data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import dlbench
from conftest import TINY_SUITE, invoke
from dlbench.core.datasets import Signals
from dlbench.data.validation_sets import ValidationSet
from dlbench.harness.grids import listed
from dlbench.plugin import registry
from dlbench_datasets.photos import Photos

AXES = np.eye(8)


@dataclass(frozen=True)
class Shifted(dlbench.Dataset):
    """Training signals lie near the first axis, and test signals near another."""

    name = "shifted"
    test_axis: int = 1

    def signals(self, n_train, n_test, patch_shape, rng):
        train, test = (0.1 * rng.standard_normal((count, 8)) for count in (n_train, n_test))
        return Signals(train + AXES[0], test + AXES[self.test_axis], None)


@dataclass(frozen=True)
class OneAxis(dlbench.Learner):
    name = "one-axis"
    axis: int = 0

    def learn(self, signals, context):
        if self.axis < 0:
            raise ValueError("no such axis")
        yield dlbench.Dense(AXES[[self.axis]].astype(signals.dtype))


SHIFTED = {
    "tasks": "representation",
    "datasets": Shifted,
    "algorithms": OneAxis,
    "seeds": 3,
    "settings": {"sparsity": 1, "n_train": 200, "n_test": 100},
}


def test_the_test_set_has_no_say_in_the_choice(tmp_path, no_report):
    """Whoever looked at the test set would choose its axis."""
    scores = []
    for axis in (1, 2):
        options = SHIFTED | {"settings": SHIFTED["settings"] | {"shifted.test_axis": axis}}
        table = dlbench.run("quick", tmp_path, tune={"axis": [2, 1, 0]}, **options)
        assert list(table["params"]) == ['{"axis": 0}'] * 3 and (table["rmse"] > 0.3).all()
        trials = pd.read_csv(tmp_path / "trials.csv")
        assert len(trials) == 9 and set(trials["params"][trials["chosen"]]) == {'{"axis": 0}'}
        scores.append(list(trials["rmse"]))
    assert scores[0] == scores[1]


def test_a_plain_grid_is_not_crowned_by_its_test_score(tmp_path):
    options = SHIFTED | {"settings": SHIFTED["settings"] | {"axis": [0, 1, 2]}}
    dlbench.run("quick", tmp_path, **options)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "No winner: one-axis (axis=1) leads, but it is the best of a grid" in page
    assert " wins" not in page.partition('id="method"')[0]


class Swapped(dlbench.Dataset):
    """Labelled patches of photographs, whose test signals and labels depend on `variant`."""

    name = "swapped"

    def __init__(self, variant):
        self.variant = variant

    def signals(self, n_train, n_test, patch_shape, rng):
        train = Photos().signals(400, 1, patch_shape, rng).train
        other = np.random.default_rng(self.variant)
        test, atoms = other.standard_normal((2, 100, train.shape[1]))
        labels = np.arange(400) % 2, other.integers(2, size=100)
        return Signals(train, test, patch_shape, atoms, *labels)


class SwappedImages(dlbench.ImageSet):
    """Images of which those at the places `tested` depend on `variant`."""

    name = "swapped-images"

    def __init__(self, variant, tested):
        self.variant, self.tested = variant, tested

    def images(self):
        seeds = [[place, self.variant * (place in self.tested)] for place in range(4)]
        return {str(x[0]): np.random.default_rng(x).random((96, 96)) for x in seeds}


class SwappedBands(SwappedImages):
    has_channels = True

    def arrays(self):
        return {name: image.reshape(48, 48, 4) for name, image in self.images().items()}


def arrays(problem):
    values = [*vars(problem).values(), *problem.extras.values()]
    return [x for x in values if isinstance(x, np.ndarray)]


def are_equal(first, second):
    pairs = zip(arrays(first), arrays(second), strict=True)
    return all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


@pytest.mark.parametrize("name", sorted(registry.built_in().all(dlbench.Task).keys() - {"coding"}))
def test_no_task_lets_its_test_data_into_validation(name):
    """Two datasets that differ only in their test data give the very same validation problem."""
    cls = registry.find(dlbench.Task, name)
    task, datasets = cls(), [Swapped(1), Swapped(2)]
    if name == "image-denoising":
        task, datasets = cls(n_images=2), [SwappedImages(x, (0, 1)) for x in (1, 2)]
    if name == "array-denoising":
        task, datasets = cls(n_images=2), [SwappedBands(x, (0, 1)) for x in (1, 2)]
    if name == "patch-denoising":
        datasets = [SwappedImages(x, (3,)) for x in (1, 2)]
    for part in listed(task.split(datasets[0])):
        assert not are_equal(*(part.prepare(x, 0) for x in datasets))
    first, second = (task.validation(x, 0, ValidationSet) for x in datasets)
    assert len(arrays(first)) >= 2 and are_equal(first, second)


def test_copies_of_a_signal_stay_on_one_side(rng):
    rows = np.repeat(rng.standard_normal((40, 6)), 3, axis=0)
    cut = ValidationSet(rows, None).signals(999, 999, (1, 6), rng)
    assert (len(cut.train), len(cut.test)) == (90, 30)
    assert not set(cut.train[:, 0]) & set(cut.test[:, 0])


def test_the_report_gives_the_choice_the_trials_and_their_cost(tmp_path):
    table = dlbench.run("quick", tmp_path, tune={"one-axis.axis": [-1, 1, 0]}, **SHIFTED)
    trials = pd.read_csv(tmp_path / "trials.csv")
    cost = trials.groupby("seed")[["learn_seconds", "encode_seconds"]].sum().sum(axis=1)
    assert list(table["tuning_seconds"]) == pytest.approx(list(cost), rel=1e-4)
    assert "no such axis" in trials["reason"][0]
    text = (tmp_path / "tables.md").read_text("utf-8")
    assert "| one-axis | axis=0 | 3 | 3 |" in text
    assert "For one-axis it tried axis=-1, 1, 0. Each seed chose by RMSE" in text


def test_a_case_fails_if_all_its_trials_do(tmp_path, no_report):
    table = dlbench.run("quick", tmp_path, tune={"axis": [-1, -2]}, **SHIFTED)
    assert set(table["status"]) == {"error"} and "no such axis" in table["reason"][0]


def test_a_suite_can_tune_and_its_trials_are_reused(tmp_path):
    suite = tmp_path / "tuned.toml"
    text = TINY_SUITE.replace('["ak-svd"]', '["ak-svd", "1onb"]').replace("[0]", "[0, 1, 2]")
    suite.write_text(f'against = "ak-svd"\ntune.ak-svd.iterations = [1, 12]\n{text}')
    done = invoke("run", suite, "--out", tmp_path / "out")
    assert done.exit_code == 0 and "Tuning was only for ak-svd" in " ".join(done.output.split())
    table = dlbench.load_results(tmp_path / "out")
    assert list(table.query("algorithm == 'ak-svd'")["iterations_run"]) == [12] * 3
    assert set(table["against"]) == {"ak-svd"}
    stamps = {x: x.stat().st_mtime_ns for x in (tmp_path / "out" / "records").iterdir()}
    assert invoke("run", suite, "--out", tmp_path / "out").exit_code == 0
    assert len(stamps) == 12 and all(x.stat().st_mtime_ns == y for x, y in stamps.items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tune", "sparsity=1,2"], "cannot be tuned"),
        (["--tune", "ak-svd.sparsity=1,2"], "cannot be tuned"),
        (["--tune", "n_train=100,200"], "cannot be tuned"),
        (["--tune", "ak-svd.iteratoins=1,2"], "Did you mean"),
        (["--tune", "ak-svd.iterations=0,2"], "iterations"),
        (["--tune", "ak-svd.iterations=1,2", "--set", "ak-svd.iterations=3"], "both set and tuned"),
        (["--against", "ak-sdv"], "Did you mean"),
    ],
)
def test_mistakes_are_refused_before_any_work(tiny_suite, tmp_path, options, message):
    done = invoke("run", tiny_suite, "--out", tmp_path / "out", *options)
    assert done.exit_code and message in done.output and not list(tmp_path.glob("out/records/*"))
