"""The interface of a dictionary: its atoms, its coder, and how it becomes arrays and comes back."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from dlbench.kernels import dispatch
from dlbench.kernels.arrays import Array, from_tensor, is_tensor, like, on_gpu, to_host, to_tensor
from dlbench.kernels.codes import Codes

from . import archive, validation
from .errors import BadOutput, InputError

structures: defaultdict[str, dict[str, type[Dictionary]]] = defaultdict(dict)
"""Every imported class that names a structure: by that name, and then by the class's module."""

_RESERVED = ("structure", "format_version", "file", "allow_pickle")


class Dictionary(ABC):
    """A set of atoms, and a way to code with them.

    A subclass gives `atoms`, and may override `encode`. To be saved and loaded as itself, it also
    names its `structure` and implements `to_arrays`.
    """

    structure: ClassVar[str] = "dense"
    """The name under which the class is saved. Without one of its own, it loads as its parent."""
    coder: ClassVar[str] = "omp"
    """The name that results give to the method of `encode`. By default it is the class's name."""
    decoder_bias: Array | None = None
    """A vector of n_features that is added to every decoded signal, such as the data's mean."""

    def __init_subclass__(cls) -> None:
        """Register the class's structure, and name its coder if it has one that it did not name."""
        if "structure" in vars(cls) and isinstance(cls.structure, str):
            structures[cls.structure][cls.__module__] = cls
        owner = next(base for base in cls.__mro__ if {"encode", "coder"} & vars(base).keys())
        if "coder" not in vars(owner):
            cls.coder = owner.__name__

    @property
    @abstractmethod
    def atoms(self) -> Array:
        """All atoms, of shape (n_atoms, n_features), whatever the structure."""

    @property
    def shape(self) -> tuple[int, int]:
        """(n_atoms, n_features)."""
        n_atoms, n_features = self.atoms.shape
        return n_atoms, n_features

    @property
    def n_parameters(self) -> int:
        """How many numbers describe the dictionary. By default, the floats in `to_arrays`."""
        listed: list[Any] = [*self.to_arrays().values(), self.decoder_bias]
        members = {id(x): x for x in listed}.values()  # the bias may be among the arrays
        halves = [x.n_parameters for x in members if isinstance(x, Dictionary)]
        return sum(halves) + sum(x.size for x in members if holds_floats(x))

    def encode(self, signals: Array, sparsity: int | None, tolerance: float | None = None) -> Codes:
        """Sparse codes, by OMP unless a subclass overrides this.

        Nothing is checked here. `dlbench.encode` checks its input, and then calls this method.
        """
        return dispatch.omp(self.without_bias(signals), self.atoms, sparsity, tolerance)

    def without_bias(self, signals: Array) -> Array:
        """The signals minus `decoder_bias`: the part of them that the atoms have to represent."""
        bias = self.decoder_bias
        return signals if bias is None else signals - like(bias, signals)

    def with_bias(self, combinations: Array) -> Array:
        """Combinations of atoms, plus `decoder_bias`."""
        bias = self.decoder_bias
        return combinations if bias is None else combinations + like(bias, combinations)

    def decode(self, codes: Codes) -> Array:
        """The signals that `codes` stand for, of shape (n_signals, n_features)."""
        if not isinstance(codes, Codes):
            raise InputError(f"decode takes the Codes that encode returns, not {type(codes)}.")
        if is_tensor(codes.values):
            return to_tensor(self.decode(codes.converted(from_tensor)))
        indices = codes.indices
        if (
            codes.n_atoms != self.shape[0]
            or indices.shape != codes.values.shape
            or (indices.size and not 0 <= indices.min() <= indices.max() < codes.n_atoms)
        ):
            raise InputError(
                f"Codes of shape {codes.shape} do not belong to a dictionary of shape {self.shape}."
            )
        return self.with_bias(dispatch.decode(codes, self.atoms))

    def validate(self) -> None:
        """Raise `InputError` unless the dictionary can be coded with."""
        validation.atoms(self.atoms)
        self._validate_bias()

    def _validate_bias(self) -> None:
        if self.decoder_bias is not None:
            shape = validation.real_array(self.decoder_bias, "decoder_bias").shape
            if shape != self.shape[1:]:
                raise InputError(f"decoder_bias must have shape {self.shape[1:]}, not {shape}.")

    def to_arrays(self) -> Mapping[str, Any]:
        """All that defines the dictionary, by name: arrays, numbers, text or other dictionaries."""
        return {"atoms": self.atoms}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """The dictionary whose `to_arrays` gave these. By default they go to the constructor."""
        return cls(**arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned .npz file at exactly `path`, for `dlbench.load_dictionary` to read."""
        archive.write(Path(path), flattened(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_atoms={self.shape[0]}, n_features={self.shape[1]})"


def holds_floats(value: Any) -> bool:
    """Whether `value` is an array of floats, on either device, as opposed to a single number."""
    is_array = isinstance(value, np.ndarray) or on_gpu(value)
    return is_array and value.ndim > 0 and value.dtype.kind == "f"


def named_class(dictionary: Dictionary) -> type[Dictionary]:
    """The class that the dictionary is saved as: the nearest one that names a structure."""
    for cls in type(dictionary).__mro__:
        if isinstance(vars(cls).get("structure"), str) and cls is not Dictionary:
            return cls
    return next(iter(structures["dense"].values()))


def flattened(dictionary: Dictionary) -> dict[str, Array]:
    """The arrays of the dictionary's file, on the host. docs/results.md describes their names."""
    cls = named_class(dictionary)
    if type(dictionary).to_arrays is not cls.to_arrays:
        raise BadOutput(
            f"{type(dictionary).__name__} has its own to_arrays, so it needs a name to be saved "
            'under: add a line such as `structure = "my-structure"`.'
        )
    flat: dict[str, Any] = {"structure": cls.structure}
    if not cls.__module__.startswith("dlbench."):  # the atoms stay readable without the class
        flat |= {".module": cls.__module__, ".class": cls.__name__, ".atoms": dictionary.atoms}
    if dictionary.decoder_bias is not None:
        flat[".decoder_bias"] = dictionary.decoder_bias
    for name, member in cls.to_arrays(dictionary).items():
        if not str(name).isidentifier() or name in _RESERVED:
            raise BadOutput(f"{cls.__name__}.to_arrays cannot use the name {name!r}.")
        if isinstance(member, Dictionary):
            flat |= {f"{name}.{inner}": array for inner, array in flattened(member).items()}
        elif to_host(member).dtype.hasobject:
            raise BadOutput(
                f"{cls.__name__}.to_arrays gave a {type(member).__name__} for {name!r}. Only "
                "arrays, numbers, text and dictionaries can be saved, since nothing is pickled."
            )
        else:
            flat[name] = member
    return {name: to_host(member) for name, member in flat.items()}
