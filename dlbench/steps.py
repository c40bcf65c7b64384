"""The steps that learners share: coding by a chosen coder, starting atoms, and replacing atoms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from . import primitives
from .api.encoding import make_coder
from .core.coders import Coder, CoderChoice, Goal, code_with
from .core.dictionary import Dictionary
from .core.interfaces import Context, Learner, Plugin, Shape
from .core.learner_loop import in_own_precision
from .core.structures import Dense, Separable
from .kernels.arrays import Array, on_gpu, worst_rows
from .kernels.codes import Codes
from .kernels.dispatch import energies, replace_atoms, usage
from .kernels.threads import use_threads

__all__ = [
    "FAIR_SHARES",
    "CodingLearner",
    "Start",
    "cosine_dictionary",
    "cosines",
    "energies",
    "factor_sizes",
    "in_own_precision",
    "positive_parts",
    "replace_wasted",
    "squared_sines",
    "starting_atoms",
    "usage",
    "worst_rows",
]

Start: TypeAlias = Literal["samples", "gaussian", "dct", "dct-1d"]
"""The kinds of first atoms that `starting_atoms` can make."""

FAIR_SHARES = 3
"""An atom is spare if losing it would add less than this many times the error per atom."""

_BLOCK, _BLOCK_ITEMS = 256, 1 << 22
"""The most atoms that are compared with all others at once, and the most overlaps that are held."""


@dataclass(frozen=True)
class CodingLearner(Learner):
    """The base of a learner that alternates between any coder and an update of its own.

    It has the parameter `coder`, and its `learn` calls `self.code`. A subclass that defines
    `__post_init__` must call this class's too.
    """

    coder: CoderChoice | None = field(default=None, kw_only=True)
    """The coder that it trains with. By default the task's; or else omp, or for a penalty lasso."""
    _coder: Coder = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        penalty = getattr(self, "penalty", None) if "penalty" in self.goals else None
        choice = Goal(penalty=penalty).usual_coder if self.coder is None else self.coder
        object.__setattr__(self, "_coder", make_coder(choice))

    def parts(self) -> Sequence[Plugin]:
        return (self._coder,)

    def code(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        """Codes by the learner's coder, in the form that the primitives take."""
        return code_with(self._coder, signals, atoms, goal, context)


def starting_atoms(start: Start, n_atoms: int, signals: Array, context: Context) -> Array:
    """Unit atoms to start from: `context.init` if there is one, or else those of this kind.

    "samples" are signals, "gaussian" is noise, and "dct" is `cosine_dictionary`. "dct-1d" is
    `cosines` along the whole signal, even if that is a patch.
    """
    if context.init is not None:
        return context.init
    if start == "dct":
        return cosine_dictionary(n_atoms, signals, context).atoms
    if start == "dct-1d":
        return cosines(n_atoms, signals.shape[1], signals)
    draw = Dense.from_samples if start == "samples" else Dense.random
    return draw(signals, n_atoms, context.rng).atoms


def cosines(n_atoms: int, size: int, signals: Array) -> Array:
    """The overcomplete cosine atoms of this length, on the device and in the type of `signals`.

    Atom k is cos(pi i k / n_atoms) over i. All but the first are centred, and all have unit norm.
    """
    atoms = np.cos(np.pi * np.outer(np.arange(n_atoms), np.arange(size)) / n_atoms)
    if size > 1:
        atoms[1:] -= atoms[1:].mean(axis=1, keepdims=True)
    return primitives.like(primitives.unit_rows(atoms)[0], signals)


def factor_sizes(n_atoms: int, patch_shape: Shape) -> Shape:
    """One number for each side of a patch: their product is `n_atoms`, and their ratios its own."""
    first, *rest = patch_shape
    if not rest:
        return (n_atoms,)
    if 1 in (first, math.prod(rest)):
        count = 1 if first == 1 else n_atoms
    else:
        fair = first * (n_atoms / math.prod(patch_shape)) ** (1 / len(patch_shape))
        divisors = [d for d in range(1, n_atoms + 1) if n_atoms % d == 0]
        count = min(divisors, key=lambda d: round(abs(math.log(d / fair)), 9))
    return count, *factor_sizes(n_atoms // count, tuple(rest))


def cosine_dictionary(n_atoms: int, signals: Array, context: Context) -> Dictionary:
    """Cosine atoms: products of one cosine for each side of a patch, or else along the signal.

    Patches also get the latter if `n_atoms` has no factors of about the right sizes.
    """
    shape = context.patch_shape or ()
    if len(shape) > 1:
        counts = factor_sizes(n_atoms, shape)
        if min(np.divide(counts, shape)) >= min(1, math.sqrt(n_atoms / signals.shape[1]) / 2):
            return Separable(*(cosines(n, x, signals) for n, x in zip(counts, shape, strict=True)))
    return Dense(cosines(n_atoms, signals.shape[1], signals))


def positive_parts(rows: Array) -> Array:
    """Each row without its negative entries. A row that is mostly negative is negated first."""
    above, below = rows.clip(0), (-rows).clip(0)
    return primitives.namespace(rows).where(
        (energies(above) >= energies(below))[:, None], above, below
    )


def replace_wasted(signals: Array, atoms: Array, codes: Codes, max_coherence: float = 1.0) -> Array:
    """The atoms, with the worst represented signals in place of those that are unused or copies.

    An atom is a copy if its |cosine| with another is above `max_coherence`, and the error hardly
    needs it. At 1, no copies are looked for.
    """
    use, find_copies = usage(codes), max_coherence < 1
    wasted = use == 0
    # On a GPU, waiting for the answer of `any` would cost more than it could save.
    if not (find_copies or on_gpu(atoms) or wasted.any()):
        return atoms
    errors = energies(primitives.residual(signals, atoms, codes))
    if find_copies:
        sines = squared_sines(atoms, use)
        spare = use * sines <= FAIR_SHARES * errors.sum() / len(atoms)
        wasted |= spare & (sines < 1 - max_coherence**2)
    return replace_atoms(atoms, wasted, signals, errors)


def squared_sines(atoms: Array, use: Array) -> Array:
    """For each unit atom, the squared sine of its angle to the nearest atom that is used more.

    Times `use`, this bounds the error that is added if that neighbour takes over. The angle alone
    says little: where signals share an offset, atoms that are all needed are nearly parallel.
    """
    xp = primitives.namespace(atoms)
    order = xp.argsort(-use)
    ranked, sines = atoms[order], xp.ones(len(atoms), np.float64)

    def compare(rows: slice) -> None:
        first, block = rows.start + 1, ranked[1:][rows]
        overlaps = block @ ranked[: first + len(block)].T
        xp.abs(overlaps, out=overlaps)
        overlaps[:, first:] = xp.tril(overlaps[:, first:], -1)
        nearest = ranked[overlaps.argmax(axis=1)]
        # 1 - cos^2 would lose a small angle to rounding.
        apart = block - (block * nearest).sum(axis=1, keepdims=True) * nearest
        sines[order[first : first + len(block)]] = energies(apart)

    with primitives.serial_blas, use_threads(1 if on_gpu(atoms) else None):
        step = min(max(_BLOCK_ITEMS // len(atoms), 16), _BLOCK)
        primitives.map_batches(compare, len(atoms) - 1, step)
    return xp.where(use > 0, sines, 1.0)
