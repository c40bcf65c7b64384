"""The built-in kinds of dictionary. Each knows the fast way to code with its structure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from dlbench.kernels import dispatch
from dlbench.kernels.arrays import (
    Array,
    from_tensor,
    like,
    namespace,
    on_gpu,
    to_host,
    unit_rows,
    unit_rows_or,
)
from dlbench.kernels.codes import Codes

from . import validation
from .dictionary import Dictionary
from .errors import InputError


def _array(value: Array) -> Array:
    value = from_tensor(value)
    return namespace(value).asarray(value)


class Dense(Dictionary):
    """Atoms with no structure, of shape (n_atoms, n_features), which are coded by OMP."""

    structure = "dense"

    def __init__(self, atoms: Array, decoder_bias: Array | None = None) -> None:
        self._atoms = _array(atoms)
        if decoder_bias is not None:
            self.decoder_bias = _array(decoder_bias)

    @property
    def atoms(self) -> Array:
        return self._atoms

    @classmethod
    def random(cls, signals: Array, n_atoms: int, rng: np.random.Generator) -> Dense:
        """Gaussian unit atoms, on the device and in the precision of `signals`."""
        return cls(like(unit_rows(rng.standard_normal((n_atoms, signals.shape[1])))[0], signals))

    @classmethod
    def from_samples(cls, signals: Array, n_atoms: int, rng: np.random.Generator) -> Dense:
        """Randomly chosen signals, at unit norm, as atoms.

        Gaussian atoms stand in for signals that are zero, and fill up if there are too few.
        """
        atoms = cls.random(signals, n_atoms, rng).atoms
        rows = rng.choice(len(signals), min(n_atoms, len(signals)), replace=False)
        xp = namespace(signals)
        samples = like(signals[xp.asarray(rows)], signals)
        atoms[: len(rows)] = unit_rows_or(samples, atoms[: len(rows)])
        return cls(atoms)


class UnionOfBases(Dictionary):
    """Orthonormal bases, of shape (n_bases, p, p). A signal is coded in one of them."""

    structure = "bases"
    coder = "top-s"

    def __init__(self, bases: Array) -> None:
        self.bases = _array(bases)

    @property
    def atoms(self) -> Array:
        return self.bases.reshape(-1, self.bases.shape[-1])

    def encode(self, signals: Array, sparsity: int | None, tolerance: float | None = None) -> Codes:
        return dispatch.select(self.without_bias(signals), self.bases, sparsity, tolerance)

    def validate(self) -> None:
        if self.bases.ndim != 3 or self.bases.shape[1] != self.bases.shape[2]:
            raise InputError(f"bases must have shape (n_bases, p, p), not {self.bases.shape}.")
        super().validate()
        # One generic vector exposes a basis that is not orthonormal, at the cost of two signals.
        bases = like(self.bases, self.bases)
        probe = np.cos(np.arange(bases.shape[1]) ** 2.0)[:, None]
        coefficients = bases @ like(probe, bases)
        returned = to_host(bases.transpose(0, 2, 1) @ coefficients)
        errors = abs(returned - probe).max(axis=(1, 2))
        if errors.max() > 1e-3:
            raise InputError(f"bases[{int(errors.argmax())}] is not orthonormal.")

    def to_arrays(self) -> Mapping[str, Any]:
        return {"bases": self.bases}


class Separable(Dictionary):
    """Atoms that are outer products of a row of `left` and a row of `right`.

    `left` has shape (n_left, height) and `right` (n_right, width). Atom `i * n_right + j` is
    `outer(left[i], right[j])`, flattened row by row. Patches of a volume have a `third` factor.
    """

    structure = "separable"
    coder = "2d-omp"

    def __init__(self, left: Array, right: Array, third: Array | None = None) -> None:
        self.left, self.right = _array(left), _array(right)
        self.third = None if third is None else _array(third)

    @property
    def factors(self) -> list[Array]:
        """One array of short atoms for each side of a patch."""
        return [self.left, self.right] + ([] if self.third is None else [self.third])

    @property
    def atoms(self) -> Array:
        return reduce(kronecker, self.factors)

    @property
    def shape(self) -> tuple[int, int]:
        counts, sides = zip(*(factor.shape for factor in self.factors), strict=True)
        return math.prod(counts), math.prod(sides)

    def encode(self, signals: Array, sparsity: int | None, tolerance: float | None = None) -> Codes:
        signals, rest = self.without_bias(signals), reduce(kronecker, self.factors[1:])
        return dispatch.omp_separable(signals, self.left, rest, sparsity, tolerance)

    def validate(self) -> None:
        for factor in self.factors:
            validation.atoms(factor)
        validation.count(self.shape[0], "The number of atoms", high=validation.MAX_ATOMS)
        self._validate_bias()

    def to_arrays(self) -> Mapping[str, Any]:
        return dict(zip(("left", "right", "third"), self.factors, strict=False))


def kronecker(left: Array, right: Array) -> Array:
    """The outer product of each row of `left` with each row of `right`, flattened."""
    products = left[:, None, :, None] * right[None, :, None, :]
    return products.reshape(len(left) * len(right), -1)


class Composite(Dictionary):
    """Two dictionaries, whose atoms are coded together by OMP.

    Where a half is a union of bases, each signal may use only the one basis that suits it best.
    The bias is that of the internal half, which has seen the signals, or else the external one's.
    """

    structure = "composite"
    coder = "composite-omp"

    def __init__(self, external: Dictionary, internal: Dictionary) -> None:
        self.external, self.internal = external, internal
        biases = [x.decoder_bias for x in (internal, external) if x.decoder_bias is not None]
        self.decoder_bias = biases[0] if biases else None

    @property
    def atoms(self) -> Array:
        external = self.external.atoms
        return namespace(external).concatenate([external, self.internal.atoms])

    @property
    def shape(self) -> tuple[int, int]:
        return self.external.shape[0] + self.internal.shape[0], self.external.shape[1]

    def encode(self, signals: Array, sparsity: int | None, tolerance: float | None = None) -> Codes:
        if on_gpu(signals):
            raise InputError('Composite dictionaries are coded on the CPU only; pass device="cpu".')
        first, second = (
            half.bases if isinstance(half, UnionOfBases) else half.atoms
            for half in (self.external, self.internal)
        )
        return dispatch.omp_composite(
            self.without_bias(signals), first, second, sparsity, tolerance
        )

    def validate(self) -> None:
        self.external.validate()
        self.internal.validate()
        if self.external.shape[1] != self.internal.shape[1]:
            raise InputError(f"The halves {self.external} and {self.internal} differ in features.")
        self._validate_bias()

    @property
    def n_parameters(self) -> int:
        return self.external.n_parameters + self.internal.n_parameters

    def to_arrays(self) -> Mapping[str, Any]:
        return {"external": self.external, "internal": self.internal}


def as_dictionary(given: Any) -> Dictionary:
    """A checked dictionary, from a `Dictionary` or from plain atoms."""
    if not isinstance(given, Dictionary):
        return Dense(validation.atoms(given))
    given.validate()
    return given
