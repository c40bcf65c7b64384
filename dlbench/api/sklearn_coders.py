"""scikit-learn's `sparse_encode` and `SparseCoder`, on our coders. It needs the `sklearn` extra."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import decomposition
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from dlbench.core import validation
from dlbench.core.errors import InputError, unknown
from dlbench.kernels.arrays import Array

from .encoding import encode, make_coder

FLOATS = [np.float64, np.float32]
ALGORITHMS = ("lasso_lars", "lasso_cd", "lars", "omp", "threshold")
USUAL_MAX_ITER = 1000


def sparse_encode(
    X: Any,
    dictionary: Any,
    *,
    gram: None = None,
    cov: None = None,
    algorithm: str = "lasso_lars",
    n_nonzero_coefs: int | None = None,
    alpha: float | None = None,
    copy_cov: bool = True,
    init: Any = None,
    max_iter: int = USUAL_MAX_ITER,
    n_jobs: int | None = None,
    check_input: bool = True,
    verbose: int = 0,
    positive: bool = False,
) -> Array:
    """As `sklearn.decomposition.sparse_encode`: dense codes of shape (n_samples, n_components).

    Both lasso algorithms give the exact solution, so `init` has no effect, and a `max_iter` below
    the default is refused. So are `gram` and `cov`. "omp" chooses atoms as if they had unit norm.
    """
    refuse(gram=gram, cov=cov)
    if algorithm not in ALGORITHMS:
        raise unknown("algorithm", algorithm, ALGORITHMS)
    signals, atoms = (check_array(x, dtype=FLOATS) for x in (X, dictionary))
    options: dict[str, Any] = {"positive": positive, "threads": threads_for(n_jobs)}
    if algorithm in ("omp", "lars"):
        wanted = max(signals.shape[1] // 10, 1) if n_nonzero_coefs is None else n_nonzero_coefs
        options["sparsity"] = min(validation.count(wanted, "n_nonzero_coefs"), *atoms.shape)
        options["coder"] = make_coder("lasso", keep_atoms=True) if algorithm == "lars" else None
    else:
        options["penalty"] = validation.magnitude(1 if alpha is None else alpha, "alpha")
        options["coder"] = "threshold" if algorithm == "threshold" else "lasso"
    if algorithm.startswith("lasso"):
        check_max_iter(max_iter, "max_iter")
    return np.asarray(encode(signals, atoms, **options))


def refuse(**given: Any) -> None:
    """Raise for any of these parameters of scikit-learn's that is set, since we do not have it."""
    for name, value in given.items():
        if value is not None:
            raise InputError(f"dlbench does not support {name}=; leave it at None.")


def check_max_iter(value: int, name: str) -> None:
    if value < USUAL_MAX_ITER:
        raise InputError(
            f"dlbench does not support {name}={value}: it solves the lasso exactly, and cannot "
            "stop early. Leave it at its default."
        )


def threads_for(n_jobs: int | None) -> int | None:
    """A positive `n_jobs` limits the threads. Otherwise all cores are used."""
    return n_jobs if n_jobs is not None and n_jobs > 0 else None


def transformed(estimator: Any, X: Any, atoms: Array) -> Array:
    """The codes of `X`, as the estimator's `transform_` parameters ask for them."""
    if estimator.transform_algorithm.startswith("lasso"):
        check_max_iter(estimator.transform_max_iter, "transform_max_iter")
    alpha = estimator.transform_alpha
    codes = sparse_encode(
        validate_data(estimator, X, dtype=FLOATS, reset=False),
        atoms,
        algorithm=estimator.transform_algorithm,
        n_nonzero_coefs=estimator.transform_n_nonzero_coefs,
        alpha=getattr(estimator, "alpha", None) if alpha is None else alpha,
        n_jobs=estimator.n_jobs,
        positive=estimator.positive_code,
    )
    return with_split_signs(codes) if estimator.split_sign else codes


def with_split_signs(codes: Array) -> Array:
    """The positive parts of the codes, and beside them the negative parts, negated."""
    return np.hstack([codes.clip(0), (-codes).clip(0)])


class SparseCoder(decomposition.SparseCoder):
    """As `sklearn.decomposition.SparseCoder`, with the differences that `sparse_encode` has."""

    def transform(self, X: Any, y: Any = None) -> Array:
        return transformed(self, X, self.dictionary)
