"""scikit-learn's interfaces. This module needs the `sklearn` extra.

`DictionaryLearner` makes any learner a transformer. The other four names stand in for those of
`sklearn.decomposition`, so that a program changes only its import.
"""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .api import encoding, learning
from .api.sklearn_coders import FLOATS, SparseCoder, sparse_encode
from .api.sklearn_learners import DictionaryLearning, MiniBatchDictionaryLearning
from .core import parameters
from .core.interfaces import Learner
from .kernels.arrays import Array
from .plugin import registry

__all__ = [
    "DictionaryLearner",
    "DictionaryLearning",
    "MiniBatchDictionaryLearning",
    "SparseCoder",
    "sparse_encode",
]


class DictionaryLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns a dictionary in `fit`, and gives sparse codes in `transform`.

    `algorithm` is a learner's name or class, and other keywords are its own parameters, which
    `set_params` and `GridSearchCV` reach by their names. `params` may hold them too. `n_atoms`
    and `iterations` are the learner's own unless given. `sparsity` is 8, or less if that cannot
    fit. `transform` codes with the learner's `coder`, `penalty` and `positive`, where those are
    given. Once fitted, `dictionary_` keeps the structure and `components_` holds the atoms.
    """

    def __init__(
        self,
        algorithm: Any = learning.DEFAULT_LEARNER,
        *,
        n_atoms: int | None = None,
        sparsity: int | None = None,
        iterations: int | None = None,
        params: dict[str, Any] | None = None,
        sparse_output: bool = False,
        random_state: Any = 0,
        **own: Any,
    ) -> None:
        self.algorithm = algorithm
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.iterations = iterations
        self.params = params
        self.sparse_output = sparse_output
        self.random_state = random_state
        self._own = own

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._own

    def set_params(self, **params: Any) -> DictionaryLearner:
        """Set parameters. A name that is not this class's is taken for one of the learner's."""
        for name, value in params.items():
            if name in super().get_params():
                setattr(self, name, value)
            else:
                self._own = self._own | {name: value}
        return self

    def fit(self, X: Any, y: Any = None) -> DictionaryLearner:
        signals = validate_data(self, X, dtype=FLOATS)
        sizes: dict[str, Any] = {"n_atoms": self.n_atoms, "iterations": self.iterations}
        settings = {name: size for name, size in sizes.items() if size is not None} | (
            self.params or {}
        )
        settings |= self._own
        fitting = min(8, signals.shape[1], settings.get("n_atoms", 8))
        self.sparsity_ = settings.pop(
            "sparsity", fitting if self.sparsity is None else self.sparsity
        )
        cls = registry.find(Learner, self.algorithm)
        settings |= parameters.accepted(cls, {"sparsity": self.sparsity_})
        shared = [name for name in ("coder", "positive") if name in settings]
        self._goal = {
            name: settings[name]
            for name in parameters.accepted(cls, dict.fromkeys(shared))
            if name in cls.goals
            or parameters.takes_coder(cls if isinstance(cls, type) else type(cls), name)
        }
        is_l1 = "penalty" in cls.goals and settings.get("penalty") is not None
        self._goal |= {"penalty": settings["penalty"]} if is_l1 else {"sparsity": self.sparsity_}
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        self.dictionary_ = learning.learn(signals, cls, seed=int(seed), **settings)
        self.components_ = self.dictionary_.atoms
        self._n_features_out = len(self.components_)
        return self

    def _encode(self, X: Any) -> tuple[Array, Any]:
        check_is_fitted(self)
        signals = validate_data(self, X, dtype=FLOATS, reset=False)
        return signals, encoding.encode(signals, self.dictionary_, **self._goal)

    def transform(self, X: Any) -> Any:
        """Codes of shape (n_samples, n_atoms): dense, or CSR with `sparse_output`."""
        codes = self._encode(X)[1].to_scipy()
        return codes if self.sparse_output else codes.toarray()

    def inverse_transform(self, X: Any) -> Array:
        check_is_fitted(self)
        codes = check_array(X, accept_sparse=True, dtype=FLOATS)
        return self.dictionary_.with_bias(codes @ self.components_)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the RMSE of the representation, so that more is better."""
        signals, codes = self._encode(X)
        return -float(
            np.sqrt(np.mean(np.square(signals - self.dictionary_.decode(codes)), dtype=float))
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
