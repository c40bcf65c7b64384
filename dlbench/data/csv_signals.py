"""Signals in CSV files. A row or column that may be labels is never kept or dropped on a guess."""

from __future__ import annotations

import csv
import io
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dlbench.core.errors import InputError, unknown
from dlbench.kernels.arrays import Array

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\d*[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.I)
BLANK_OR_COMMENT = re.compile(r'[\s,;|"]*|# .*')
EMPTY_OR_COMMENT = re.compile(r"\s*|# .*")
INDEX_NAME = re.compile(r"id|index|row|#|unnamed: 0", re.I)
AS_WRITTEN = {"skipinitialspace": True, "na_filter": False, "low_memory": False}
LABEL_WORDS = "id|idx|index|name|label|class|target|sample|subject|trial|frame|row|date|time|stamp"
LABEL_NAME = re.compile(rf"(\D*[\W_])?({LABEL_WORDS})+([\W_]\D*)?|unnamed: \d+", re.I)


class Source(NamedTuple):
    """A CSV file as it was written."""

    opening: str
    """Its titles and header."""
    body: bytes
    mark: str
    """Its delimiter."""


class Sheet(NamedTuple):
    """What a CSV file holds."""

    values: Array
    """The numbers in the columns that are `used`."""
    named: bool
    """Whether the columns had names."""
    classes: Array | None
    """The column of labels, as text."""
    source: Source
    used: Array

    def write(self, values: Array, path: Path) -> None:
        """Write the table with other values. All else stays as it was written."""
        opening, body, mark = self.source
        cells = pd.read_csv(io.BytesIO(body), sep=mark, header=None, dtype=str, **AS_WRITTEN)
        for place, column in zip(np.flatnonzero(self.used), values.T, strict=True):
            cells.isetitem(place, column)
        decimal = "," if mark != "," and re.search(rb"\d,\d", body) else "."
        rows = cells.to_csv(
            header=False, index=False, sep=mark, decimal=decimal, lineterminator="\n"
        )
        path.write_text(opening + rows, "utf-8")


def read_csv(
    path: Path,
    header: bool | None = None,
    ignore: Sequence[str] = (),
    keep: bool = False,
    label_column: str | None = None,
    gaps: bool = False,
) -> Sheet:
    """Read a table of numbers. With `gaps`, a cell may be empty or NaN.

    `header`, `ignore` and `keep` are the `header`, `ignore_columns` and `keep_columns` of
    `user_data.open_data`.
    """
    table, named, source = _table(path, header, gaps)
    names, classes = list(table.columns), None
    ignored = np.zeros(len(names), bool)
    for name in map(str, ignore):
        ignored |= _columns_called(name, names)
    if label_column is not None:
        chosen = _columns_called(label_column, names)
        if chosen.sum() > 1:
            raise InputError(
                f"several columns are called {label_column!r}; give its place, from 1."
            )
        cells = table.iloc[:, chosen.argmax()].astype(str).str.strip()
        if (cells == "").any():
            raise InputError(f"line {cells.index[cells == ''][0]} has no label.")
        ignored, classes = ignored | chosen, cells.to_numpy(str)
    if INDEX_NAME.fullmatch(names[0]) and table.dtypes.iloc[0].kind != "f" and not keep:
        ignored[0] = True
    values = _numbers(table.loc[:, ~ignored], np.flatnonzero(~ignored) + 1, gaps)
    if header is not False and _could_be_header(values, named):
        remedy = "remove it" if named or header else "pass --header"
        raise InputError(
            f"line {table.index[0]} could name the columns. If it does, {remedy}; if it is a "
            "signal, pass --no-header."
        )
    if (
        not keep
        and values.shape[1] > 1
        and (labels := _possible_labels(values, table.columns[~ignored]))
    ):
        options = " ".join(f"--ignore-column {shlex.quote(name)}" for name in labels)
        raise InputError(
            f"a column could hold labels, such as a counter or a time. Pass {options} to leave "
            "labels out, or --keep-columns if all the columns are features."
        )
    return Sheet(values, named, classes, source, ~ignored)


def _columns_called(name: str, names: list[str]) -> Array:
    """Return a mask of the columns called `name` or, if none is, at that position from 1."""
    places = [str(place) for place in range(1, len(names) + 1)]
    if name not in names + places:
        raise InputError(f"{unknown('column', name, names)} Does the file need --header?")
    return np.equal(names if name in names else places, name)


def _table(path: Path, header: bool | None, gaps: bool) -> tuple[pd.DataFrame, bool, Source]:
    """The cells below any titles and header, indexed by line, and whether there was a header."""
    text = path.read_text("utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-")
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as CSV UTF-8.")
    text = re.sub(r"\A# (?=[^\n]*,[^ ])", "", text)  # NumPy writes its header as a comment
    skipped = EMPTY_OR_COMMENT if gaps else BLANK_OR_COMMENT
    lines = {n: x for n, x in enumerate(text.split("\n"), 1) if not skipped.fullmatch(x)}
    # The delimiter is the one that splits the last lines, which hold no titles, into the most
    # numbers.
    tail = re.sub(r'".*?"', "0", "\n".join(list(lines.values())[-20:])).replace(" ,", ",")
    parts = {mark: tail.replace(mark, "\n").split("\n") for mark in ";\t| ,"}
    mark = max(parts, key=lambda x: sum(bool(NUMBER.fullmatch(cell.strip())) for cell in parts[x]))
    lines = {n: " ".join(line.split()) if mark == " " else line for n, line in lines.items()}
    names: list[str] = []
    for number in list(lines):
        line = lines[number].rstrip(f" {mark}")
        cells = [x.strip() for x in next(csv.reader([line], delimiter=mark, skipinitialspace=True))]
        wordy = len(cells) == 1 or re.search(r"[^\W\d]", line)
        if not wordy or any(NUMBER.fullmatch(cell) for cell in cells):
            break
        names = names if len(names) == len(cells) else cells  # a second row gives units
        del lines[number]
    from_pandas = lines and cells == ["", *map(str, range(len(cells) - 1))]
    if from_pandas or (lines and header and len(names) < max(len(cells) - 1, 2)):
        names = cells
        del lines[number]
    if not lines:
        raise InputError("it holds no row of numbers.")
    written = text.split("\n")
    if not any(mark in line for line in lines.values()):
        lines = _with_empty_cells(lines, written, gaps)
    # Lines that are left out stay as blank ones, so that pandas' messages count them.
    body = "\n".join(lines.get(n, "") for n in range(1, max(lines) + 1)).encode()
    table = pd.read_csv(io.BytesIO(body), sep=mark, header=None, **AS_WRITTEN)
    if len(table) != len(lines):
        raise InputError("a quoted cell spans several lines; remove its line breaks.")
    while table.shape[1] > max(len(names), 1) and (table.iloc[:, -1] == "").all():
        table = table.iloc[:, :-1]
    table.index, named = list(lines), len(names) == table.shape[1]
    table.columns = [names[i] or f"Unnamed: {i}" if named else str(i + 1) for i in table.columns]
    opening = "".join(f"{line}\n" for line in written[: min(lines) - 1])
    return table, named, Source(opening, body, mark)


def _with_empty_cells(lines: dict[int, str], written: list[str], gaps: bool) -> dict[int, str]:
    """In a single column a blank line is a missing sample, unless one follows every line."""
    if len(set(np.diff(list(lines)))) <= 1:
        return lines
    inside = range(min(lines), max(lines))
    blank = [n for n in inside if n not in lines and not written[n - 1].startswith("#")]
    if blank and not gaps:
        raise InputError(
            f"line {blank[0]} is empty. Remove it, or fill it in with `dlbench inpaint`."
        )
    return dict(sorted((lines | dict.fromkeys(blank, "nan")).items()))


def _numbers(table: pd.DataFrame, places: Array, gaps: bool) -> Array:
    """The cells as floats. pandas leaves as text the columns with decimal commas or with words."""
    values, commas, points = np.empty(table.shape), [], False
    for i, (name, column) in enumerate(table.items()):
        points |= column.dtype.kind == "f"
        if column.dtype.kind not in "iuf":
            text = column.astype(str).str.strip()
            commas += list(text[text.str.contains(",")])
            points |= text.str.contains(".", regex=False).any()
            column = text.where(text.map(NUMBER.fullmatch).notna(), "nan").str.replace(",", ".")
        values[:, i] = column.astype(float)
        bad = ~np.isfinite(values[:, i])
        if gaps:
            bad &= (
                ~table.iloc[:, i].astype(str).str.strip().str.lower().isin(["", "nan"]).to_numpy()
            )
        if bad.any():
            line, cell = table.index[bad.argmax()], str(table.iat[bad.argmax(), i])
            if not cell and i == table.shape[1] - 1 and not bad[0]:
                raise InputError(f"line {line} has {i} values, but those before it have {i + 1}.")
            what = f"{cell!r} is not a finite number" if cell else "the cell is empty"
            hint = ", or --header if the line names the columns" if bad[0] else ""
            raise InputError(
                f"line {line}, column {places[i]}: {what}. Pass --ignore-column "
                f"{shlex.quote(name)} to leave the column out{hint}. In a run, --labels takes it "
                "as classes."
            )
    if commas and (points or all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", x) for x in commas)):
        raise InputError(
            f"the comma in {commas[0]!r} could mark decimals or thousands; save the file with "
            "decimal points and no thousands separators."
        )
    return values


def _could_be_header(values: Array, named: bool) -> bool:
    """Whether the first row of numbers could be a header, such as a list of wavelengths.

    It could if it is sorted or evenly spaced and the other rows are not, or if it differs from them
    in size or in holding whole numbers. If the columns are already `named`, both must hold.
    """
    rows = values[:1000]
    if len(rows) < 2 or rows.shape[1] < 2 or np.ptp(rows[0]) == 0:
        return False
    steps = np.diff(rows)
    even = np.isclose(steps, steps[:, :1], rtol=1e-3, atol=0).all(axis=1) & (rows.shape[1] > 2)
    sorted_ = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & ((steps != 0).sum(axis=1) > 4)
    counts = rows[0, 0] == 0 and (steps[0] == 1).all()
    ordered = counts or any(trait[0] and trait[1:].mean() < 0.5 for trait in (even, sorted_))
    whole = (rows % 1 == 0).all(axis=1)
    far = abs(rows[0] - rows[1:].mean(axis=0)) > 2 * np.ptp(rows[1:], axis=0)
    apart = (whole[0] and not whole[1:].any()) or (len(rows) > 8 and far.mean() > 0.5)
    return bool(ordered and apart if named else ordered or apart)


def _possible_labels(values: Array, names: Sequence[str]) -> list[str]:
    """Return the names of the columns that could be labels and not features.

    Such a column has a name like "id" or "time", or is monotonic while others are not, or is the
    only one of whole numbers.
    """
    rising, falling = (values[1:] > values[:-1]).sum(axis=0), (values[1:] < values[:-1]).sum(axis=0)
    counts = (np.diff(values[:100], axis=0) == 1).all(axis=0) & (len(values) > 2)
    ordered = counts | ((np.minimum(rising, falling) == 0) & (rising + falling > 6))
    whole = (values[:1000] % 1 == 0).all(axis=0) & (rising + falling > 0)
    odd = (ordered & ~ordered.all()) | (whole & (whole.sum() == 1))
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name in names]  # splits sampleID
    return [name for i, name in enumerate(names) if odd[i] or LABEL_NAME.fullmatch(words[i])]
