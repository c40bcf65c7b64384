import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import dlbench
import dlbench.sklearn as ours
import reference
from dlbench.sklearn import DictionaryLearner


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"iterations": 2},
        {"algorithm": "ak-svd", "n_atoms": 5, "iterations": 2},
        {"algorithm": "1onb"},
    ],
)
def test_it_passes_scikit_learns_checks(options):
    assert len(check_estimator(DictionaryLearner(**options))) > 30


def test_it_works_in_a_pipeline_and_a_search():
    images, digits = load_digits(return_X_y=True)
    pipeline = make_pipeline(DictionaryLearner(iterations=5, sparse_output=True), RidgeClassifier())
    grid = {
        "dictionarylearner__n_atoms": [2, 60],
        "dictionarylearner__algorithm": ["mini-batch", "ak-svd"],
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(images, digits)
    assert search.best_params_["dictionarylearner__n_atoms"] == 60 and search.best_score_ > 0.8
    model = search.best_estimator_[0]
    residual = images - model.inverse_transform(model.transform(images))
    assert model.score(images) == pytest.approx(-np.sqrt(np.mean(residual**2)))


def test_a_search_reaches_a_learners_own_parameters(rng):
    signals = rng.laplace(size=(200, 8))
    model = DictionaryLearner("sbo", sparsity=2, rounds=2, initial_bases=1)
    search = GridSearchCV(model, {"n_bases": [1, 3]}, cv=2, error_score="raise").fit(signals)
    best = search.best_estimator_
    assert best.components_.shape == (8 * search.best_params_["n_bases"], 8)
    assert best.get_params()["rounds"] == 2 and "n_bases" not in model.get_params()
    with pytest.raises(ValueError, match="Did you mean 'n_bases'"):
        model.set_params(n_base=2).fit(signals)
    l1 = DictionaryLearner(n_atoms=12, iterations=2, penalty=0.3, positive=True).fit(signals)
    assert (
        reference.lasso_violation(signals, l1.components_, l1.transform(signals), 0.3, True) < 1e-8
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        # As in scikit-learn, its fit_transform gives the lasso's codes, so transform must match.
        ours.DictionaryLearning(max_iter=5, transform_algorithm="lasso_lars"),
        ours.MiniBatchDictionaryLearning(max_iter=5, batch_size=10),
    ],
    ids=["batch", "online"],
)
def test_the_stand_ins_pass_scikit_learns_checks(model):
    assert len(check_estimator(model)) > 30


@pytest.mark.filterwarnings("ignore")
def test_the_coder_passes_every_check_that_scikit_learns_own_does():
    """A fixed dictionary cannot suit the checks' data of every width, so both fail some."""

    def passed(module):
        # A subclass, since scikit-learn gives its very own class other dictionaries.
        found = check_estimator(type("Coder", (module.SparseCoder,), {})(np.eye(3)), on_fail=None)
        return {each["check_name"] for each in found if each["status"] == "passed"}

    assert passed(ours) >= passed(decomposition) and len(passed(ours)) > 20


@pytest.mark.parametrize("algorithm", ["lasso_lars", "lasso_cd", "lars", "omp", "threshold"])
@pytest.mark.parametrize("positive", [False, True])
def test_codes_are_scikit_learns(rng, algorithm, positive):
    signals, atoms = rng.standard_normal((20, 40)), reference.unit(rng.standard_normal((60, 40)))
    options = {"algorithm": algorithm, "positive": positive and algorithm not in ("omp", "lars")}
    for sizes in ({}, {"alpha": 0.7, "n_nonzero_coefs": 3}):
        found, expected = (
            x.sparse_encode(signals, atoms, **options, **sizes) for x in (ours, decomposition)
        )
        assert_allclose(found, expected, atol=1e-5)
    found, expected = (
        x.SparseCoder(atoms, transform_algorithm=algorithm, split_sign=True).transform(signals)
        for x in (ours, decomposition)
    )
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(
    "name", ["DictionaryLearning", "MiniBatchDictionaryLearning", "partial_fit"]
)
def test_learning_reaches_scikit_learns_objective(name, positive):
    signals = load_digits().data[:240] / 16
    options = {"alpha": 0.3, "max_iter": 8, "fit_algorithm": "cd", "random_state": 0}
    options |= {"positive_code": positive, "positive_dict": positive}

    def objective(module):
        if name == "partial_fit":
            model = module.MiniBatchDictionaryLearning(20, **options)
            for batch in np.split(np.tile(signals, (3, 1)), 18):
                model.partial_fit(batch)
            assert model.n_steps_ == 18
        else:
            model = getattr(module, name)(20, **options).fit(signals)
        assert np.linalg.norm(model.components_, axis=1).max() < 1 + 1e-9
        assert not positive or model.components_.min() >= 0
        codes = dlbench.encode(signals, model.components_, penalty=0.3, positive=positive)
        return reference.l1_objective(signals, model.components_, codes, 0.3)

    assert objective(ours) < 1.005 * objective(decomposition)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: ours.sparse_encode(x, x, gram=x), "gram="),
        (lambda x: ours.sparse_encode(x, x, max_iter=3), "max_iter=3"),
        (lambda x: ours.DictionaryLearning(callback=print).fit(x), "callback="),
        (
            lambda x: ours.MiniBatchDictionaryLearning(transform_max_iter=9).fit(x),
            "transform_max_iter=9",
        ),
    ],
)
def test_what_is_not_supported_is_refused_by_name(call, name):
    with pytest.raises(ValueError, match=name):
        call(np.eye(3))
