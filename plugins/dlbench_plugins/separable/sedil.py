"""SeDiL: a separable dictionary and dense codes, by conjugate gradients on a product of spheres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dictionary, Separable, primitives

from .factors import SeparableLearner

Point: TypeAlias = list[Array]
"""The left atoms, the right atoms, and the codes, in the blocks of `sedil_terms`."""

ATOM_STEP = 20
"""The penalty on the codes is stiff, and would hold the atoms to its own tiny steps."""


def _barrier(atoms: Array) -> tuple[float, Array]:
    """r(D), which grows without bound as two atoms align, and its gradient."""
    cosines = np.triu(atoms @ atoms.T, 1)
    room = np.maximum(1 - cosines**2, np.finfo(atoms.dtype).eps)
    weights = 2 * cosines / room
    return float(-np.log(room).sum()), (weights + weights.T) @ atoms


def objective(
    point: Point, patches: Array, count: int, sparseness: float, incoherence: float, rho: float
) -> tuple[float, Point]:
    """The cost and its Euclidean gradient, for `count` patches, which are in blocks."""
    from .sedil_terms import mean_terms

    left, right, codes = point
    cost, gradient = mean_terms(left, right, codes, patches, count, sparseness, rho)
    for side, atoms in enumerate((left, right)):
        barrier, slope = _barrier(atoms)
        cost += incoherence * barrier
        gradient[side] += incoherence * slope
    return cost, gradient


def _tangent(point: Point, vector: Point) -> Point:
    """`vector`, without the parts that would change an atom's length."""
    pairs = zip(point[:2], vector[:2], strict=True)
    return [*(v - (v * atoms).sum(axis=1, keepdims=True) * atoms for atoms, v in pairs), vector[2]]


def _inner(first: Point, second: Point, weights: Sequence[float] = (1, 1, 1)) -> float:
    with primitives.serial_blas:
        return sum(w * float(np.vdot(a, b)) for w, a, b in zip(weights, first, second, strict=True))


def _combined(weights: Sequence[float], first: Point, b: float, second: Point) -> Point:
    """`first`, with each of its parts times a weight, plus `b` times `second`."""
    from .sedil_terms import combined

    atoms = [weights[side] * first[side] + b * second[side] for side in (0, 1)]
    return [*atoms, combined(weights[2], first[2], b, second[2])]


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
        from .sedil_terms import in_blocks

        start = self.first_factors(signals, context)
        chosen = primitives.unit_rows(
            signals[context.rng.permutation(len(signals))[: self.n_patches]]
        )[0]
        count, n_atoms = len(chosen), start.shape[0]
        patches = in_blocks(chosen.reshape(count, start.left.shape[1], -1))
        codes = start.encode(chosen, 8).to_scipy().toarray().reshape(count, len(start.left), -1)
        point = [start.left, start.right, in_blocks(codes)]
        weights = self.sparseness / n_atoms, self.incoherence / n_atoms, self.rho
        # A code enters only its own patch's term of a mean, so it takes `count` times the step.
        descent = -ATOM_STEP, -ATOM_STEP, -count

        def evaluate(at: Point) -> tuple[float, Point]:
            with primitives.serial_blas:
                cost, slope = objective(at, patches, count, *weights)
            return cost, _tangent(at, slope)

        (cost, slope), step = evaluate(point), 1.0
        direction = _combined(descent, slope, 0, slope)
        rate = steepest = _inner(slope, slope, descent)
        for _ in range(self.iterations):
            for _attempt in range(30):
                trial = _combined((1, 1, 1), point, step, direction)
                trial[:2] = (primitives.unit_rows(atoms)[0] for atoms in trial[:2])
                new_cost, new_slope = evaluate(trial)
                if new_cost <= cost + 1e-4 * step * rate:
                    before, steepest = steepest, _inner(new_slope, new_slope, descent)
                    beta = (steepest - _inner(slope, new_slope, descent)) / (before or 1)
                    carried = _tangent(trial, direction)
                    point, cost, slope, step = trial, new_cost, new_slope, min(1.3 * step, 100)
                    direction = _combined(descent, slope, max(beta, 0), carried)
                    if (rate := _inner(slope, direction)) >= 0:
                        direction, rate = _combined(descent, slope, 0, slope), steepest
                    break
                step /= 2
            else:  # no step lowers the cost: it has converged
                yield Separable(point[0], point[1])
                return
            yield Separable(point[0], point[1])


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [Sedil]
