"""What OMP has made of some atoms, such as their Gram matrix, kept for the next call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .arrays import Array


@dataclass
class _Kept:
    """A private copy of some atoms, and what was made of it."""

    content: bytes
    atoms: Array
    made: dict[Any, Any] = field(default_factory=dict)

    def holds(self, atoms: Array) -> bool:
        alike = (self.atoms.shape, self.atoms.dtype) == (atoms.shape, atoms.dtype)
        return alike and self.content.startswith(atoms.data)  # this compares without copying


_latest: WeakKeyDictionary[Any, _Kept | None] = WeakKeyDictionary()
"""Only the latest owner has an entry, so memory does not grow with the number of owners."""


def prepared[T](owner: Any, atoms: Array, key: Any, make: Callable[[Array], T]) -> T:
    """Return `make(atoms)`, from an earlier call with this `owner` and `key` if there was one.

    The first call in a row keeps nothing. The contiguous `atoms` are compared with a copy every
    time, since the owner may have changed them in place.
    """
    if owner not in _latest:
        _latest.clear()
        _latest[owner] = None
        return make(atoms)
    kept = _latest.get(owner)
    if kept is None or not kept.holds(atoms):
        content = atoms.tobytes()
        kept = _latest[owner] = _Kept(content, np.ndarray(atoms.shape, atoms.dtype, content))
    if key not in kept.made:
        kept.made[key] = make(kept.atoms)
    return kept.made[key]
