"""SeDiL: a separable dictionary and dense codes, by conjugate gradients on a product of spheres."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dictionary, Separable, primitives

from .factors import SeparableLearner

Point: TypeAlias = list[Array]
"""The left atoms, the right atoms, and codes of shape (n_left, n_patches, n_right)."""

ATOM_STEP = 20
"""The penalty on the codes is stiff, and would hold the atoms to its own tiny steps."""


def _barrier(atoms: Array) -> tuple[float, Array]:
    """r(D), which grows without bound as two atoms align, and its gradient."""
    cosines = np.triu(atoms @ atoms.T, 1)
    room = np.maximum(1 - cosines**2, np.finfo(atoms.dtype).eps)
    weights = 2 * cosines / room
    return float(-np.log(room).sum()), (weights + weights.T) @ atoms


def objective(
    point: Point, patches: Array, sparseness: float, incoherence: float, rho: float
) -> tuple[float, Point]:
    """The cost and its Euclidean gradient. `patches` has shape (height, n_patches, width).

    With the patches along the middle axis, each product with a factor is one matrix product.
    """
    (left, right, codes), (height, count, width) = point, patches.shape
    half = (codes.reshape(-1, len(right)) @ right).reshape(len(left), -1)
    errors = left.T @ half - patches.reshape(height, -1)
    back = (left @ errors).reshape(-1, width)
    bent = 1 + rho * codes**2
    (left_cost, left_slope), (right_cost, right_slope) = _barrier(left), _barrier(right)
    fit = np.square(errors).sum(dtype=float) / 2 + sparseness * np.log(bent).sum(dtype=float)
    gradient = [
        half @ errors.T / count + incoherence * left_slope,
        codes.reshape(-1, len(right)).T @ back / count + incoherence * right_slope,
        ((back @ right.T).reshape(codes.shape) + 2 * sparseness * rho * codes / bent) / count,
    ]
    return float(fit / count + incoherence * (left_cost + right_cost)), gradient


def _tangent(point: Point, vector: Point) -> Point:
    """`vector`, without the parts that would change an atom's length."""
    pairs = zip(point[:2], vector[:2], strict=True)
    return [*(v - (v * atoms).sum(axis=1, keepdims=True) * atoms for atoms, v in pairs), vector[2]]


def _inner(first: Point, second: Point) -> float:
    with primitives.serial_blas:
        return sum(float(np.vdot(a, b)) for a, b in zip(first, second, strict=True))


@dataclass(frozen=True)
class Sedil(SeparableLearner):
    """SeDiL: two factors and dense codes, found together by conjugate gradients.

    Over m patches Y at unit norm, it minimises the mean of |A^T X B - Y|^2 / 2 + lambda g(X), plus
    kappa (r(A) + r(B)). Here g(X) = sum log(1 + rho x^2) makes codes sparse, and
    r(A) = -sum log(1 - cos^2), over pairs of atoms, keeps atoms apart.
    """

    name = "sedil"
    reference = "after Hawe, Seibert and Kleinsteuber, Separable dictionary learning, 2013"
    tuned_on = ("photos",)
    iterations: Count = 300
    """How many steps of conjugate gradients to take."""
    sparseness: Amount = 1.0
    """The weight lambda of the penalty on the codes, times the number of atoms."""
    incoherence: Amount = 0.1
    """The weight kappa of the penalty on similar atoms, times the number of atoms."""
    rho: Amount = 100.0
    """How sharply the penalty on the codes tells small coefficients from zero."""
    n_patches: Count = 4000
    """The most patches that it learns from, since it holds dense codes for each."""

    def working_values(self, n_signals: int, n_features: int) -> int:
        codes = min(n_signals, self.n_patches) * self.n_atoms  # dense, with their slopes and trials
        return super().working_values(n_signals, n_features) + 12 * codes

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        start = self.first_factors(signals, context)
        chosen = primitives.unit_rows(
            signals[context.rng.permutation(len(signals))[: self.n_patches]]
        )[0]
        count, n_atoms = len(chosen), start.shape[0]
        patches = chosen.reshape(count, start.left.shape[1], -1).transpose(1, 0, 2).copy()
        codes = start.encode(chosen, 8).to_scipy().toarray().reshape(count, len(start.left), -1)
        point = [start.left, start.right, codes.transpose(1, 0, 2).copy()]

        def evaluate(at: Point) -> tuple[float, Point]:
            with primitives.serial_blas:
                cost, slope = objective(
                    at, patches, self.sparseness / n_atoms, self.incoherence / n_atoms, self.rho
                )
            return cost, _tangent(at, slope)

        def descent(slope: Point) -> Point:
            # A code enters only its own patch's term of a mean, so it takes `count` times the step.
            return [-ATOM_STEP * slope[0], -ATOM_STEP * slope[1], -count * slope[2]]

        (cost, slope), step = evaluate(point), 1.0
        direction = descent(slope)
        for _ in range(self.iterations):
            rate = _inner(slope, direction)
            for _attempt in range(30):
                trial = [x + step * d for x, d in zip(point, direction, strict=True)]
                trial[:2] = (primitives.unit_rows(atoms)[0] for atoms in trial[:2])
                new_cost, new_slope = evaluate(trial)
                if new_cost <= cost + 1e-4 * step * rate:
                    steepest, before = descent(new_slope), _inner(slope, descent(slope))
                    beta = (_inner(new_slope, steepest) - _inner(slope, steepest)) / (before or 1)
                    carried = _tangent(trial, direction)
                    direction = [
                        s + max(beta, 0) * d for s, d in zip(steepest, carried, strict=True)
                    ]
                    point, cost, slope, step = trial, new_cost, new_slope, min(1.3 * step, 100)
                    direction = direction if _inner(slope, direction) < 0 else steepest
                    break
                step /= 2
            else:  # no step lowers the cost: it has converged
                yield Separable(point[0], point[1])
                return
            yield Separable(point[0], point[1])


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [Sedil]
