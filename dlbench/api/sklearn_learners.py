"""scikit-learn's two dictionary learners, on our kernels. It needs the `sklearn` extra.

They inherit their parameters from scikit-learn's classes, and minimise the same objective,
|X - U V|^2 / 2 + alpha |U|_1 over atoms of norm at most 1, with the same rules for stopping. The
mini-batch learner applies those only after a longer warm-up, since they often fire by chance.
"""

from __future__ import annotations

import math
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from dlbench.core import validation
from dlbench.core.structures import Dense
from dlbench.kernels import dispatch
from dlbench.kernels.arrays import Array, like, unit_rows_or
from dlbench.kernels.codes import Codes

from .arguments import all_threads
from .sklearn_coders import (
    FLOATS,
    check_max_iter,
    refuse,
    threads_for,
    transformed,
)

FORGETTING = 4
"""The online sums span one part in this many of the signals seen. Older codes had poorer atoms."""
WARM_UP = 100
"""The least steps before the rules for stopping apply. Many batches get up to three times this."""
LEAST_MEMORY = 8
"""They also span this many signals for each atom, once as many have been seen."""


class _Learning:
    """What the two learners share. Each is also one of scikit-learn's classes."""

    if TYPE_CHECKING:  # the parameters come from scikit-learn's class

        def __getattr__(self, name: str) -> Any: ...

    def _codes_of(self, X: Any) -> Array:
        check_is_fitted(self)
        return transformed(self, X, self.components_)

    def _checked(self, X: Any, reset: bool = True) -> Array:
        self._validate_params()
        refuse(callback=self.callback)
        check_max_iter(self.transform_max_iter, "transform_max_iter")
        return validation.matrix(validate_data(self, X, dtype=FLOATS, order="C", reset=reset), "X")

    def _first_atoms(self, signals: Array) -> Array:
        """`dict_init`; or else principal axes if there are enough, or signals if there are not."""
        self._rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        count = self.n_components or signals.shape[1]
        atoms = Dense.from_samples(signals, count, self._rng).atoms
        if self.dict_init is not None:
            given = validation.matrix(self.dict_init, "dict_init")[:count]
            validation.same_features(signals, given.shape, "dict_init")
            atoms[: len(given)] = unit_rows_or(like(given, signals), atoms[: len(given)])
        elif count <= min(signals.shape) / 4 and not self.positive_code:
            atoms[:] = randomized_svd(signals, count, random_state=self._rng.integers(2**31))[2]
        return self._allowed(atoms)

    def _allowed(self, atoms: Array) -> Array:
        return unit_rows_or(atoms.clip(0), abs(atoms)) if self.positive_dict else atoms

    def _code(self, signals: Array, atoms: Array) -> Codes:
        return dispatch.lasso(signals, atoms, self.alpha, positive=self.positive_code)

    def _cost(self, signals: Array, atoms: Array, codes: Codes) -> float:
        residual = dispatch.residual(signals, atoms, codes)
        errors = np.einsum("ij,ij->i", residual, residual).sum(dtype=np.float64) / 2
        return float(errors + self.alpha * abs(codes.values).sum(dtype=np.float64))

    def _refit(self, gram: Array, cross: Array, atoms: Array, signals: Array) -> Array:
        """The atoms after a pass of coordinate descent, with signals in place of unused ones."""
        atoms = dispatch.refit_atoms(gram, cross, atoms, self.positive_dict)
        use = gram.diagonal()
        if (unused := use <= 1e-9 * use.mean()).any():
            atoms[unused] = self._allowed(
                Dense.from_samples(signals, int(unused.sum()), self._rng).atoms
            )
        return atoms


class DictionaryLearning(_Learning, decomposition.DictionaryLearning):
    """As `sklearn.decomposition.DictionaryLearning`.

    Both values of `fit_algorithm` solve the lasso exactly, so `code_init` has no effect. `callback`
    is refused, and so is a `transform_max_iter` below the default.
    """

    def transform(self, X: Any) -> Array:
        """The codes of `X`, by `transform_algorithm`."""
        return self._codes_of(X)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Learn the atoms, and return the lasso's codes of `X`."""
        signals = self._checked(X)
        with all_threads(threads_for(self.n_jobs)):
            atoms, errors = self._first_atoms(signals), list[float]()
            codes = self._code(signals, atoms)
            while len(errors) < self.max_iter:
                sums = dispatch.usage_gram(codes), dispatch.correlate(codes, signals)
                for _ in range(2):  # a second pass costs little beside the coding
                    atoms = self._refit(*sums, atoms, signals)
                codes = self._code(signals, atoms)
                errors.append(self._cost(signals, atoms, codes))
                if self.verbose:
                    print(f"Iteration {len(errors)}: cost {errors[-1]:.7g}")
                if len(errors) > 1 and errors[-2] - errors[-1] <= self.tol * errors[-1]:
                    break
        self.components_, self.error_, self.n_iter_ = atoms, errors, len(errors)
        return np.asarray(codes)


class MiniBatchDictionaryLearning(_Learning, decomposition.MiniBatchDictionaryLearning):
    """As `sklearn.decomposition.MiniBatchDictionaryLearning`, with `partial_fit`.

    Both values of `fit_algorithm` solve the lasso exactly. `callback` is refused, and so is a
    `transform_max_iter` below the default.
    """

    def transform(self, X: Any) -> Array:
        """The codes of `X`, by `transform_algorithm`."""
        return self._codes_of(X)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the atoms, in at most `max_iter` passes over `X`."""
        signals = self._checked(X)
        size = min(self.batch_size, len(signals))
        batches = list(gen_batches(len(signals), size))
        with all_threads(threads_for(self.n_jobs)):
            self._start(signals)
            order = self._rng.permutation(len(signals)) if self.shuffle else np.arange(len(signals))
            average, lowest, stalled = math.nan, math.inf, 0
            for rows in islice(cycle(batches), self.max_iter * len(batches)):
                before, batch = self.components_, signals[order[rows]]
                cost = self._cost(batch, before, self._step(batch)) / len(batch)
                if self.verbose:
                    print(f"Step {self.n_steps_}: mean cost {cost:.7g}")
                if self.n_steps_ <= max(WARM_UP, min(10 * len(batches), 3 * WARM_UP)):
                    continue
                share = min(len(batch) / (len(signals) + 1), 1)
                average = cost if math.isnan(average) else average + share * (cost - average)
                lowest, stalled = (average, 0) if average < lowest else (lowest, stalled + 1)
                change = math.sqrt(np.square(self.components_ - before).sum()) / len(before)
                is_stalled = (
                    self.max_no_improvement is not None and stalled >= self.max_no_improvement
                )
                if is_stalled or (self.tol > 0 and change <= self.tol):
                    break
        self.n_iter_ = math.ceil(self.n_steps_ / len(batches))
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Update the atoms, with `X` as one batch."""
        is_first = not hasattr(self, "components_")
        signals = self._checked(X, reset=is_first)
        with all_threads(threads_for(self.n_jobs)):
            if is_first:
                self._start(signals)
            self._step(like(signals, self._cross))
        return self

    def _start(self, signals: Array) -> None:
        self.components_, self.n_steps_, self._seen = self._first_atoms(signals), 0, 0
        self._cross = np.zeros_like(self.components_)
        self._gram = np.zeros((len(self._cross), len(self._cross)), signals.dtype)

    def _step(self, batch: Array) -> Codes:
        """Code a batch, add it to the fading sums, and refit the atoms. Returns its codes."""
        codes, self._seen = self._code(batch, self.components_), self._seen + len(batch)
        memory = max(self._seen / FORGETTING, LEAST_MEMORY * len(self._cross))
        kept = math.exp(-len(batch) / memory)
        self._gram = kept * self._gram + dispatch.usage_gram(codes)
        self._cross = kept * self._cross + dispatch.correlate(codes, batch)
        self.components_ = self._refit(self._gram, self._cross, self.components_, batch)
        self.n_steps_ += 1
        return codes
