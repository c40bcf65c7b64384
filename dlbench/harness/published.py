"""A paper's values, which a suite shows beside its own."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dlbench.core.errors import InputError
from dlbench.core.layout import Layout
from dlbench.store import columns

TEXT_KEYS = ("table", "algorithm", "image")


class Published:
    """The rows of a CSV file. Some of its columns pick a case, and the others are measures."""

    def __init__(self, path: str, layouts: Iterable[Layout]) -> None:
        layouts = list(layouts)
        self.keys = {*TEXT_KEYS, *(name for layout in layouts for name in layout.columns)}
        """The columns that may pick a case."""
        self._measures = {measure.name for layout in layouts for measure in layout.measures}
        self._rows: list[dict[str, Any]] = []
        try:
            lines = Path(path).read_text("utf-8-sig").splitlines() if path else []
            for row in csv.DictReader(lines):
                if other := set(row) - self.keys - self._measures:
                    raise ValueError(f"it has the unknown column {other.pop()!r}")
                self._rows.append({k: v if k in TEXT_KEYS else float(v) for k, v in row.items()})
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read published values from {path}: {error}") from None

    def find(self, case: dict[str, Any]) -> dict[str, float]:
        """The published values for a case with these columns, under their own column names."""
        for row in self._rows:
            if all(row[key] == case.get(key) for key in self.keys & row.keys()):
                return {columns.published(x): row[x] for x in row if x in self._measures}
        return {}
