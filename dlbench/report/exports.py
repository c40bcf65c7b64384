"""Tables as Markdown and CSV, with users' text escaped."""

from __future__ import annotations

import csv
import io
import re

from dlbench.store.safe_csv import as_text

from .tables import Table


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]$&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def markdown(table: Table) -> str:
    rows = [[escape_markdown(text) for text in row] for row in table.texts()]
    rows.insert(1, ["--:" if numeric else "---" for numeric in table.numeric()])
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    parts = [f"## {escape_markdown(table.title)}", lines, escape_markdown(table.caption)]
    return "\n\n".join(filter(None, parts)) + "\n"


def for_spreadsheet(table: Table, delimiter: str = ",") -> str:
    """The table with each interval in a column of its own, so that numbers arrive as numbers."""
    columns: list[list[str]] = []
    for place, heading in enumerate(table.header):
        cells = [row[place] for row in table.rows]
        if not table.numeric()[place]:
            columns.append([as_text(text) for text in [heading, *(cell.text for cell in cells)]])
            continue
        parts = [cell.text.replace(",", "").strip("! ").partition(" ± ") for cell in cells]
        columns.append([as_text(heading), *(mean for mean, _, _ in parts)])
        if any(margin for *_, margin in parts):
            columns.append([as_text(f"{heading} ±"), *(margin for *_, margin in parts)])
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()
