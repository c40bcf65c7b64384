"""What OMP has made of some atoms, such as their Gram matrix, kept for the next call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .arrays import Array

LOOP = 4
"""After this many calls with the same atoms, as many more are expected."""


@dataclass
class Prepared:
    """A private copy of some atoms, and the last thing that was made of it."""

    content: bytes
    atoms: Array
    calls: int = 1
    made: dict[Any, Any] = field(default_factory=dict)

    @property
    def expected_calls(self) -> int:
        """How many calls the cost of preparing may be spread over."""
        return 1 if self.calls < LOOP else 1 << (self.calls.bit_length() - 1)

    def get[T](self, key: Any, make: Callable[[Array], T]) -> T:
        """Return `make(atoms)`, which is called only if `key` is not the same as last time."""
        if key not in (made := self.made):
            made = self.made = {key: make(self.atoms)}
        return made[key]


_latest: WeakKeyDictionary[Any, Prepared | None] = WeakKeyDictionary()
"""Only the latest owner has an entry, so at most one Gram matrix is held."""


def prepared_for(owner: Any, atoms: Array) -> Prepared | None:
    """Count a call with the contiguous `atoms` of `owner`. The first in a row keeps nothing.

    The atoms are compared with the copy every time, since the owner may have changed them in place.
    """
    if owner not in _latest:
        _latest.clear()
        _latest[owner] = None
        return None
    kept = _latest.get(owner)
    alike = kept and (kept.atoms.shape, kept.atoms.dtype) == (atoms.shape, atoms.dtype)
    if not (kept and alike and kept.content.startswith(atoms.data)):  # this compares in place
        content = atoms.tobytes()
        kept = _latest[owner] = Prepared(content, np.ndarray(atoms.shape, atoms.dtype, content))
    kept.calls += 1
    return kept
