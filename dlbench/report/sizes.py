"""Making a grid over the number of atoms a setting, so that like is compared with like."""

from __future__ import annotations

import json

import pandas as pd

from .labels import GROUP, with_choices_apart

SIZE = "n_atoms"


def asked_size(params: str) -> int | None:
    """The number of atoms that an algorithm was given. None if it has none, or tuned it."""
    size = json.loads(params or "{}").get(SIZE)
    return size if isinstance(size, int) else None


def sizes_as_settings(table: pd.DataFrame, least: int = 1) -> pd.DataFrame:
    """Move `n_atoms` to the settings, wherever `least` algorithms or more have several values.

    An algorithm whose size is not set by `n_atoms` is repeated for each of the values.
    """
    table, parts = with_choices_apart(table), []
    for _, rows in table.groupby(GROUP, sort=False):
        sizes = rows["params"].map(asked_size)
        if (sizes.groupby(rows["algorithm"]).nunique() > 1).sum() < least:
            parts.append(rows)
            continue
        for size in sorted(sizes.dropna().unique()):
            members = rows[(sizes == size) | sizes.isna()]
            settings = json.loads(rows["settings"].iloc[0]) | {SIZE: int(size)}
            parts.append(members.assign(settings=json.dumps(settings)))
    return pd.concat(parts, ignore_index=True) if parts else table
