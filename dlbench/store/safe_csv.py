"""Our CSV files, in which text stays text: a spreadsheet never takes a name for a formula."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlbench.core.atomic_files import write_text
from dlbench.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

RISKY = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(cell: Any) -> Any:
    """The cell, with an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(RISKY) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    guarded = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        guarded[name] = table[name].map(as_text)
    return guarded.rename(columns=as_text).to_csv(index=False, lineterminator="\n")


def read_csv(path: Path, text: Sequence[str]) -> pd.DataFrame:
    """Read what `write_csv` wrote. The `text` columns are never taken for numbers."""
    import pandas as pd

    try:
        converters = dict.fromkeys(text, lambda cell: cell.removeprefix("'"))
        table = pd.read_csv(path, converters=converters)
    except ValueError as error:
        raise InputError(f"{path} is not as dlbench wrote it: {error}") from None
    return table.rename(columns=lambda name: name.removeprefix("'"))
