"""Grids of parameters: expanding them, and applying the user's on top of a suite's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from dlbench.core import parameters
from dlbench.core.errors import InputError, unknown

from .suite import Values

MAX_CASES = 200_000


def listed(value: Any) -> list[Any]:
    """The members of a list, tuple or range; or else a list that holds just the value."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def expand(grid: Values) -> list[dict[str, Any]]:
    """Every combination of the grid's values."""
    options = {name: listed(value) for name, value in grid.items()}
    for name, values in options.items():
        if not values:
            raise InputError(f"{name} is an empty list; give it at least one value.")
    check_count(math.prod(map(len, options.values())))
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


def check_count(n_cases: int) -> None:
    if n_cases > MAX_CASES:
        raise InputError(f"The run has more cases than the limit of {MAX_CASES:,}; split it.")


class Overrides:
    """Grids under `owner.parameter` or a bare `parameter`, as `--set` and `--tune` give them."""

    def __init__(self, given: Mapping[str, Any], kind: str = "setting for this run") -> None:
        self._given, self._kind = given, kind
        self._applied: set[str] = set()
        self._known: set[str] = set()

    def of(self, owner: Any, taken: list[str] | None = None) -> Values:
        """Those for a plugin. A bare name applies to it too, unless that name is `taken`."""
        found = {}
        for name in parameters.names(owner):
            full = f"{owner.name}.{name}"
            for key in [full] if name in (taken or []) else [name, full]:
                self._known.add(key)
                if key in self._given:
                    self._applied.add(key)
                    found[name] = self._given[key]
        return found

    def naming(self, owner: Any) -> Values:
        """Only those that name the plugin."""
        return self.of(owner, taken=parameters.names(owner))

    def check_all_applied(self) -> None:
        """Refuse an option that no plugin of the run had a parameter for."""
        for key in self._given:
            if key not in self._applied:
                owner = key.rpartition(".")[0]
                near = [known for known in self._known if known.rpartition(".")[0] == owner]
                raise unknown(self._kind, key, near or self._known)


def to_tune(grids: Mapping[str, Any]) -> Overrides:
    """The grids of `tune`. TOML reads `owner.parameter` as a table inside a table."""
    flat: Values = {}
    for key, value in grids.items():
        inner = value if isinstance(value, Mapping) else None
        flat |= {key: value} if inner is None else {f"{key}.{x}": inner[x] for x in inner}
    return Overrides(flat, "parameter of an algorithm to tune")
