"""The state of the coders whose atoms can leave the support again, and what their steps share.

Each step of such a coder needs the inner products of all atoms with one combination of the
support's atoms. The Gram matrix gives those as the same combination of its rows. Without one, as
when each signal has its own mask, the combinations of a block of signals are multiplied by the
atoms together. Signals are scaled to unit norm, so every threshold here is relative.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, load_first, load_tile, store
from dlbench.kernels.simd.blocks import dot
from dlbench.kernels.simd.compiler import routine
from dlbench.kernels.simd.vectors import lanes_of, rolled, total, zero

from .cholesky_step import COEFFICIENTS, INNER, look_up

GOING, DONE, DOUBTFUL, FULL, STUCK = range(5)
"""How a step leaves a signal. It may need float64, or room for more atoms, or too many steps."""

THRESHOLD, OMP, OLS, LASSO, LARS = range(5)
"""The rules by which the next atom is chosen."""

VALUES, SIGNS = range(2)
"""The rows of `Block.vectors`: the coefficients so far, and for the lasso their signs."""


class Atoms(NamedTuple):
    """A dictionary, prepared once for all batches."""

    given: Array  # the atoms, at any norm
    factors: Array  # one row, padded to whole tiles: what took each atom to unit norm
    strips: Array  # the `panels` of the unit atoms
    gram: Array  # empty if the Gram matrix is not formed
    squares: Array  # the squares of those, if least squares has masks; otherwise empty


class Request(NamedTuple):
    """What is asked of every signal."""

    rule: int
    sparsity: int
    tolerance: float
    penalty: float
    positive: bool
    ridge: float
    rounding: float  # the share of a signal's norm that is only its own rounding


STATE = np.dtype(
    [
        ("chosen", np.intp),  # how many atoms the support has
        ("source", np.intp),  # the row of `work` that combines them for the next product
        ("count", np.intp),  # how many atoms that combination has; with none, no product is needed
        ("steps", np.intp),  # how many more steps the signal may take
        ("left", np.float64),  # the energy of the residual
        ("target", np.float64),  # the energy at which coding stops
        ("shift", np.float64),  # the multiple of the last product to take off the correlations
        ("spread", np.float64),  # pursuits: the multiple of its square to take off the distances
        ("blocked", np.bool_),  # pursuits: whether a coefficient has turned negative
        ("removed", np.float64),  # pursuits: the correlation of the atom that just left
        ("level", np.float64),  # the lasso: the penalty that the path has come down to
        ("floor", np.float64),  # the lasso: the penalty at which it ends
        ("noise", np.float64),  # the lasso: the rounding of a correlation, over its terms' sum
    ],
    align=True,
)


class Block(NamedTuple):
    """One thread's scratch memory. The first four have a row for each signal of a block.

    The others have a row, or slot, for each signal that is being coded: only one at a time with a
    Gram matrix, whose rows then stay in cache.
    """

    signals: Array  # with zeros where they are unknown
    known: Array  # 1 where a signal is known, and 0 elsewhere
    norms: Array
    first: Array  # their correlations with the atoms, before they are scaled to unit norm
    correlations: Array  # the residuals' correlations
    others: Array  # pursuits: each atom's squared distance from the support; the lasso: its slope
    combinations: Array
    products: Array
    works: Array  # the state of `cholesky_step`
    supports: Array
    vectors: Array
    states: Array
    going: Array  # the slots that are not done
    picks: Array  # item i is i, so that a row of `products` can be named as Gram rows are
    one: Array  # a single 1, as its weight


class Product(NamedTuple):
    """A step's product: the sum over k < `terms` of `weights[source, k] * table[rows[k]]`."""

    table: Array
    rows: Array
    weights: Array
    source: int
    terms: int


@routine
def tile_of(product: Product, start: int, blank: Any) -> Any:
    """One tile of the product, added to the tile of zeros `blank`."""
    for k in range(product.terms):
        rolled()
        weight = at(product.weights, product.source, k)
        blank += weight * load_tile(product.table, product.rows[k], start)
    return blank


@routine
def combine(atoms: Atoms, block: Block, slot: int, row: int) -> None:
    """Write the known part of the combination that a slot asks for to `block.combinations[row]`."""
    given, state, support = atoms.given, block.states[slot], block.supports[slot]
    work = block.works[slot]
    for column in range(0, given.shape[1], lanes_of(given)):
        rolled()
        sums = zero(given)
        for k in range(state.count):
            rolled()
            part = load_first(given, support[k], column, given.shape[1] - column)
            sums += at(work, state.source, k) * (at(atoms.factors, 0, support[k]) * part)
        store(block.combinations, row, column, sums * load(block.known, slot, column))


@routine
def meet_support(atoms: Atoms, block: Block, slot: int, atom: int, first: Any) -> tuple[Any, Any]:
    """Put an atom's inner products with the support in row INNER of the slot's `work`.

    Returns `first` minus their sum under the support's coefficients, and the atom's squared norm.
    Only a signal's known features count in either.
    """
    given, work, support = atoms.given, block.works[slot], block.supports[slot]
    chosen = block.states[slot].chosen
    if len(atoms.gram):
        return look_up(work, chosen, atoms.gram, support, atom, first), given.dtype.type(1)
    seen, squares = block.combinations, zero(given)  # the products are made, so its rows are free
    for column in range(0, given.shape[1], lanes_of(given)):
        rolled()
        part = load_first(given, atom, column, given.shape[1] - column)
        part = at(atoms.factors, 0, atom) * part * load(block.known, slot, column)
        store(seen, 0, column, part)
        squares += part * part
    for k in range(chosen):
        rolled()
        inner = at(atoms.factors, 0, support[k]) * dot(given, support[k], seen, 0, given.shape[1])
        work[INNER, k] = inner
        first -= at(work, COEFFICIENTS, k) * inner
    return first, total(squares)


@routine
def move_to_end(block: Block, slot: int, place: int) -> None:
    """Shorten a support by the atom at `place`, which is put just past the support's new end."""
    state, support, vectors = block.states[slot], block.supports[slot], block.vectors[slot]
    atom, state.chosen = support[place], state.chosen - 1
    for k in range(place, state.chosen):
        rolled()
        support[k] = support[k + 1]
        vectors[VALUES, k], vectors[SIGNS, k] = vectors[VALUES, k + 1], vectors[SIGNS, k + 1]
    support[state.chosen], vectors[SIGNS, state.chosen] = atom, 0
