"""Learning with a penalty, positive codes or atoms, or a mask; and the tasks that score those."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.decomposition import sparse_encode

import dlbench
import reference
from dlbench import InputError
from dlbench.tasks.measuring import measure
from dlbench.tasks.representation import Representation
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.photos import Photos
from dlbench_datasets.planted import Planted
from dlbench_plugins.evaluation.l1_objective import L1Objective
from dlbench_plugins.evaluation.missing_entries import Inpainting


def recovered(planted, dictionary):
    return np.mean(abs(planted @ dictionary.atoms.T).max(axis=1) > 0.99)


@pytest.fixture
def planted(rng):
    return Planted(20, 40, 3).signals(4000, 10, (8, 8), rng)


@pytest.mark.parametrize(
    "goal", [{"sparsity": 3}, {"sparsity": 3, "coder": "ols"}, {"penalty": 0.1}]
)
def test_planted_atoms_are_found_with_three_entries_in_ten_missing(planted, rng, goal):
    known = rng.random(planted.train.shape) > 0.3
    known[:5] = False
    found = dlbench.learn(np.where(known, planted.train, np.nan), mask=known, n_atoms=40, **goal)
    assert recovered(planted.planted, found) >= 0.9


def test_what_is_masked_has_no_effect(planted, rng):
    known, sizes = rng.random(planted.train.shape) > 0.3, {"n_atoms": 40, "iterations": 9}
    first, second = (
        dlbench.learn(np.where(known, planted.train, x), mask=known, **sizes) for x in (0, 1e300)
    )
    assert_array_equal(first.atoms, second.atoms)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_penalty_finds_planted_atoms_at_any_scale(planted, dtype, scale):
    found = dlbench.learn(
        dtype(scale * planted.train), n_atoms=40, penalty=0.2 * scale, iterations=50
    )
    assert recovered(planted.planted, found) >= 0.9


@pytest.mark.parametrize("goal", [{"sparsity": 2}, {"penalty": 0.1}])
def test_positive_atoms_and_codes_unmix_spectra(rng, goal):
    pure = reference.unit(rng.random((12, 30)) ** 6)
    amounts = rng.random((3000, 12)) * (rng.random((3000, 12)) < 0.15)
    found = dlbench.learn(amounts @ pure, n_atoms=12, positive=True, positive_atoms=True, **goal)
    assert found.atoms.min() >= 0 and recovered(pure, found) >= 0.9


@pytest.mark.parametrize(
    "options", [{"penalty": 1e9}, {"positive_atoms": True}, {"positive": True}]
)
def test_data_that_no_atom_can_serve_still_gives_unit_atoms(rng, options):
    found = dlbench.learn(-rng.random((50, 9)), n_atoms=12, iterations=10, **options)
    assert np.linalg.norm(found.atoms, axis=1) == pytest.approx(np.ones(12))


@pytest.mark.parametrize("name", ["ak-svd", "k-svd", "pak-svd"])
def test_the_k_svd_family_learns_with_least_squares(planted, name):
    found = dlbench.learn(planted.train, name, coder="ols", n_atoms=40, sparsity=3, iterations=50)
    assert recovered(planted.planted, found) >= 0.8


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": -1}, "penalty=-1 is not valid"),
        ({"penalty": 1, "coder": "ols"}, "ols cannot be given penalty="),
        ({"algorithm": "ak-svd", "mask": np.ones(9)}, "ak-svd does not take mask="),
        ({"mask": np.ones(8)}, "mask has shape"),
        ({"mask": np.zeros(9)}, "nothing to learn from"),
    ],
)
def test_bad_requests_are_explained(options, words):
    with pytest.raises(InputError, match=words):
        dlbench.learn(np.eye(9), **options)


class Shrinking(dlbench.Dense):
    def encode(self, signals, sparsity, tolerance=None):
        return dlbench.encode(signals, self.atoms, penalty=0.01)


@dataclass(frozen=True)
class LongAtoms(dlbench.Learner):
    name = "long-atoms"
    goals = ("penalty",)
    penalty: float = 0.01

    def learn(self, signals, context):
        yield Shrinking(3 * reference.unit(signals[:30]))


def test_an_l1_learner_is_scored_at_a_sparsity_by_omp():
    task = Representation(sparsity=2, n_train=50, n_test=40)
    problem = task.prepare(Planted(12, 16, 2), 0)
    numbers = measure(task, LongAtoms(), problem, TimedBench(0, "float64")).numbers
    atoms = reference.unit(problem.train[:30])
    codes = np.array([reference.omp(signal, atoms, 2) for signal in problem.test])
    assert numbers["rmse"] == pytest.approx(reference.rmse(problem.test, codes @ atoms))
    assert numbers["coder"] == "omp"


@pytest.mark.parametrize("positive", [False, True])
def test_the_l1_task_has_scikit_learns_objective_on_unit_atoms(positive):
    task = L1Objective(penalty=0.1, positive=positive, n_train=50, n_test=40)
    problem = task.prepare(Planted(12, 16, 2), 0)
    numbers = measure(task, LongAtoms(), problem, TimedBench(0, "float64")).numbers
    atoms = reference.unit(problem.train[:30])
    codes = sparse_encode(
        problem.test, atoms, algorithm="lasso_cd", alpha=0.1, positive=positive, max_iter=10**5
    )
    assert numbers["objective"] == pytest.approx(
        reference.l1_objective(problem.test, atoms, codes, 0.1)
    )
    assert numbers["coder"] == "lasso"


def test_the_l1_task_sets_a_learners_penalty_and_no_other_of_that_name(tmp_path, no_report):
    settings = {"penalty": 0.2, "n_train": 300, "n_test": 50, "iterations": 1}
    chosen = {"tasks": "l1", "algorithms": ["mini-batch", "sukro"], "device": "cpu"}
    table = dlbench.run("all", tmp_path, settings=settings, seeds=1, **chosen)
    params = table.set_index("algorithm")["params"]
    assert '"penalty": 0.2' in params["mini-batch"] and '"penalty": 0.3' in params["sukro"]
    assert (table["status"] == "ok").all()


def test_the_inpainting_task_scores_hidden_entries_that_nobody_sees():
    task, seen = Inpainting(sparsity=3, n_train=200, n_test=50, train_missing=0.2), []

    class Spy(dlbench.Learner):
        name, goals = "spy", ("sparsity", "mask")

        def learn(self, signals, context):
            seen.append(not signals[~context.mask].any() and context.mask.mean())
            yield dlbench.Dense(np.eye(64))

    problem = task.prepare(Photos(), 0)
    known = problem.extras["test_known"]
    assert not problem.test[~known].any() and abs(problem.test.sum(axis=1)).max() < 1e-12
    numbers = measure(task, Spy(), problem, TimedBench(0, "float64")).numbers
    # Single pixels as atoms can say nothing of the hidden ones.
    assert numbers["hidden_rmse"] == pytest.approx(np.sqrt(np.mean(problem.clean[~known] ** 2)))
    assert seen == [pytest.approx(0.8, abs=0.02)] * 2
    with pytest.raises(dlbench.NotApplicable, match="missing entries"):
        measure(task, dlbench.make_learner("dct"), problem, TimedBench(0))


def test_the_inpainting_task_does_not_shrink_an_offset():
    class Raised(dlbench.Dataset):
        name = "raised"

        def signals(self, n_train, n_test, patch_shape, rng):
            found = Photos().signals(n_train, n_test, patch_shape, rng)
            return dlbench.Signals(found.train + 10, found.test + 10, patch_shape)

    task, learner = Inpainting(sparsity=4, n_train=2000, n_test=500), dlbench.make_learner("dct")
    problem = task.prepare(Raised(), 0)
    error = measure(task, learner, problem, TimedBench(0, "float64")).numbers["hidden_rmse"]
    assert error < 1.2 * problem.clean.std()  # a ridge of 0.05 takes 0.9 off every entry


def test_a_learner_without_a_mode_points_to_one_that_has_it():
    with pytest.raises(dlbench.InputError, match="ak-svd does not take penalty=; mini-batch does"):
        dlbench.learn(np.eye(8), "ak-svd", penalty=0.1)
