"""Tables as cells of text, which the terminal, the page and the exports all draw from."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Real

import pandas as pd


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None
    """The number to sort by."""
    bold: bool = False
    algorithm: str = ""
    """The algorithm that the cell names, whose description the page links to."""
    marked: bool = False
    """Whether the page draws attention to it."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    caption: str = ""
    """Notes on how to read it."""
    sortable: bool = True
    about: str = ""
    """What it shows, in sentences. The page and LaTeX have this in place of the title."""
    name: str = ""
    """What its file and its LaTeX label are made from."""
    meanings: dict[str, str] = field(default_factory=dict)
    """What the columns mean, by their headings."""
    bold_means: str = "The best values are bold."
    keys: int = 1
    """How many columns name the rows. A table that is split repeats those."""
    spare: tuple[int, ...] = ()
    """The places of columns that LaTeX may leave out to fit the page. The last goes first."""

    def texts(self) -> list[list[str]]:
        return [self.header, *([cell.text for cell in row] for row in self.rows)]

    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [any(row[i].order is not None for row in self.rows) for i in range(len(self.header))]

    @property
    def full_caption(self) -> str:
        return f"{self.about or self.title + '.'} {self.caption}".strip()


def plain(title: str, frame: pd.DataFrame) -> Table:
    rows = [
        [Cell(str(value), float(value) if isinstance(value, Real) else None) for value in row]
        for row in frame.itertuples(index=False)
    ]
    return Table(title, list(frame.columns), rows)


def from_columns(columns: list[list[Cell]]) -> list[list[Cell]]:
    """The rows of a table that has these columns."""
    return [list(row) for row in zip(*columns, strict=True)]
