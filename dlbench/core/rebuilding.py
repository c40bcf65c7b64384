"""Making a dictionary again from its arrays: those of a file, or its own on another device."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from dlbench.kernels.arrays import Array

from . import autoencoder  # noqa: F401  (importing it registers its structure)
from .dictionary import Dictionary, flattened, holds_floats, structures
from .errors import Unavailable
from .structures import Dense


class UnknownStructure(Unavailable):
    """No class that has been imported has the structure that a file names."""


def rebuild(flat: Mapping[str, Array], atoms_only: bool = False) -> Dictionary:
    """The inverse of `flattened`. With `atoms_only`, a plugin's class gives way to `Dense`."""
    bias = flat.get(".decoder_bias")
    if atoms_only and ".atoms" in flat:
        return Dense(flat[".atoms"], bias)
    members: dict[str, Any] = {}
    for name, array in flat.items():
        head, dot, rest = name.partition(".")
        if head and rest == "structure":
            prefix = f"{head}."
            inner = {x.removeprefix(prefix): flat[x] for x in flat if x.startswith(prefix)}
            members[head] = rebuild(inner, atoms_only)
        elif not dot and name != "structure":
            members[name] = array if array.ndim else array.item()
    dictionary = _class_of(flat).from_arrays(members)
    if bias is not None and dictionary.decoder_bias is None:
        dictionary.decoder_bias = bias
    return dictionary


def _class_of(flat: Mapping[str, Array]) -> type[Dictionary]:
    """The class that the arrays name. Their module tells apart classes that share the name."""
    name = str(flat["structure"])
    classes = structures.get(name, {})
    if ".module" not in flat:  # as `flattened` saves our own classes
        for module, cls in classes.items():
            if module.startswith("dlbench."):
                return cls
        raise ValueError(f"its structure {name!r} is unknown")
    if (module := str(flat[".module"])) in classes:
        return classes[module]
    moved = [cls for cls in classes.values() if cls.__name__ == str(flat[".class"])]
    if len(moved) == 1:  # as when a class from a notebook has gone into a file
        return moved[0]
    raise UnknownStructure(
        f"its structure {name!r} was defined in the module {module!r}. Install or import that "
        "first, or pass atoms_only=True to load_dictionary for the plain atoms"
    )


def converted(dictionary: Dictionary, convert: Callable[[Array], Array]) -> Dictionary:
    """A dictionary of the same structure, with `convert` applied to its arrays of floats."""
    flat = flattened(dictionary)
    return rebuild({name: convert(x) if holds_floats(x) else x for name, x in flat.items()})
