"""Tables and sentences as LaTeX, which needs only the booktabs package.

Nothing is scaled to fit. A table that would not fit an article's page is split, and one that would
not fit a column of two becomes a `table*`.
"""

from __future__ import annotations

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from .digits import SUPERSCRIPTS
from .tables import Cell, Table

FONT = r"\fontsize{8}{9.5}\selectfont"
# Widths are in ems of that font, and hold for the article class at 10, 11 and 12 pt.
PAGE, COLUMN = 40.0, 26.0
GAP = 0.8
"""The space between two columns."""
WIDEST_TEXT = 12.0
"""A column of longer text is wrapped at this."""
PAGE_LINES, FEWEST_LINES = 52, 12
"""The lines of a table that fill a page, and the fewest that a long caption leaves it."""
CAPTION_LETTERS = {"table": 25, "table*": 44}
"""The letters of a caption at 12 pt that take the height of one of those lines."""
LETTERS = {
    0.36: " .,:;!'ijl[]-",
    0.40: "fr()st",
    0.51: "0123456789acegoz/*",
    0.57: "bdhknpquvxy_",
    1.05: "MW@",
}
"""Upper estimates for the widths of Computer Modern's letters. Any other is taken as 0.85."""
WIDTHS = {letter: width for width, letters in LETTERS.items() for letter in letters}

GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
ESCAPES = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": "$<$",
        ">": "$>$",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, these two would be read as part of the line break
        "*": "{*}",
        "\n": " ",
        "±": r"$\pm$",
        "≤": r"$\le$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{SCRIPT SMALL L}": r"$\ell$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
    }
    | {
        unicodedata.lookup(f"greek small letter {x.replace('lambda', 'lamda')}"): f"$\\{x}$"
        for x in GREEK.split()
    }
)
PLAIN_DIGITS = {raised: plain for plain, raised in SUPERSCRIPTS.items()}


def escape(text: str) -> str:
    """The text as LaTeX that prints it."""
    raised = f"[{''.join(map(chr, PLAIN_DIGITS))}]+"
    escaped = text.translate(str.maketrans(ESCAPES))
    return re.sub(raised, lambda found: f"$^{{{found[0].translate(PLAIN_DIGITS)}}}$", escaped)


def prose(text: str) -> str:
    """The same, where lines may also break inside long names."""
    words = [
        r"\allowbreak{}".join(map(escape, textwrap.wrap(word, 10)))
        if len(word) > 16
        else escape(word)
        for word in text.split()
    ]
    return " ".join(words)


def _width(text: str, bold: bool = False) -> float:
    return sum(WIDTHS.get(letter, 0.85) for letter in text) * (1.16 if bold else 1)


class _Column:
    """One column, with its heading broken into lines that are little wider than its cells."""

    def __init__(self, heading: str, cells: list[Cell], is_numeric: bool) -> None:
        needed = max((_width(cell.text, cell.bold) for cell in cells), default=0)
        self.cells, self.is_numeric = cells, is_numeric
        self.is_wrapped = not is_numeric and needed > WIDEST_TEXT
        room = WIDEST_TEXT if self.is_wrapped else needed
        letters = max(int(room / 0.5), math.ceil(len(heading) / 3) + 2, 9)
        self.heading = textwrap.wrap(heading, min(letters, 18), break_long_words=len(heading) > 30)
        self.width = max([room, *map(_width, self.heading)])

    def alignment(self) -> str:
        return "r" if self.is_numeric else f"p{{{self.width:.1f}em}}" if self.is_wrapped else "l"

    def head(self) -> str:
        lines = r"\\".join(map(escape, self.heading))
        side = "r" if self.is_numeric else "l"
        return (
            rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"
            if self.heading[1:]
            else lines
        )

    def cell(self, row: int) -> str:
        cell = self.cells[row]
        if self.is_wrapped:
            return rf"\raggedright {prose(cell.text)}\let\\\tabularnewline"
        text = escape(cell.text)
        text = re.sub(r"(^| )-(?=\d)", r"\1$-$", text) if self.is_numeric else text
        return rf"\textbf{{{text}}}" if cell.bold else text

    def lines(self, row: int) -> int:
        """How many lines a cell may take."""
        return (
            math.ceil(_width(self.cells[row].text) / (0.7 * self.width)) if self.is_wrapped else 1
        )


def _span(columns: Sequence[_Column]) -> float:
    return sum(column.width + GAP for column in columns)


def _blocks(table: Table) -> list[list[_Column]]:
    """The columns in the fewest groups that fit the page, each behind those that name the rows.

    Spare columns are left out, where that saves splitting the table.
    """
    columns = [
        _Column(heading, [row[place] for row in table.rows], is_numeric)
        for place, (heading, is_numeric) in enumerate(
            zip(table.header, table.numeric(), strict=True)
        )
    ]
    for column in [columns[place] for place in reversed(table.spare)]:
        if _span(columns) > PAGE:
            columns.remove(column)
    keys, others = columns[: table.keys], columns[table.keys :]
    for count in range(1, len(others)):
        size = math.ceil(len(others) / count)
        blocks = [keys + others[start : start + size] for start in range(0, len(others), size)]
        if max(map(_span, blocks)) <= PAGE:
            return blocks
    return [[*keys, column] for column in others]


def _pieces(block: list[_Column], keys: int, room: int) -> Iterator[tuple[list[int], int]]:
    """The rows in runs that fit a page, with the lines of each. A run starts at a named row."""
    names = [cell.text for cell in block[0].cells]
    rows = [
        row
        for row in range(len(names))
        if not all(names) or any(column.cells[row].text for column in block[keys:])
    ]
    heights = [max(column.lines(row) for column in block) for row in rows]
    share = sum(heights) / max(math.ceil(sum(heights) / (room - 5)), 1)
    start = 0
    for end in range(1, len(rows) + 1):
        lines = sum(heights[start:end])
        if end == len(rows) or (lines >= share and names[rows[end]]):
            yield rows[start:end], lines + 4
            start = end


def _tabular(block: list[_Column], rows: list[int]) -> str:
    header = " & ".join(column.head() for column in block)
    body = [" & ".join(column.cell(row) for column in block) + r" \\" for row in rows]
    start = rf"\begin{{tabular}}{{{''.join(column.alignment() for column in block)}}}"
    return "\n".join(
        [start, r"\toprule", rf"{header} \\", r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


def floats(table: Table, label: str) -> list[str]:
    """The table as a float, or as several if it is large. Later labels end in -part-2 and so on."""
    blocks = _blocks(table)
    kind = "table" if max(map(_span, blocks)) <= COLUMN else "table*"
    room = max(PAGE_LINES - len(table.full_caption) // CAPTION_LETTERS[kind], FEWEST_LINES)
    pages, used = list[list[str]](), math.inf
    for block in blocks:
        for rows, lines in _pieces(block, table.keys, room):
            if used + lines > room:
                pages.append([])
                used = 0
            pages[-1].append(_tabular(block, rows))
            used += lines
    caption = prose(table.full_caption)
    return [
        "\n".join(
            [
                rf"\begin{{{kind}}}",
                r"\centering\sloppy",
                rf"\caption{{{caption}}}"
                if number == 1
                else rf"\caption{{Table~\ref{{tab:{label}}}, continued.}}",
                rf"\label{{tab:{label}{f'-part-{number}' if number > 1 else ''}}}",
                rf"\medskip{FONT}\setlength{{\tabcolsep}}{{{GAP / 2}em}}",
                "\n\\par\\medskip\n".join(tabulars),
                rf"\end{{{kind}}}",
                "",
            ]
        )
        for number, tabulars in enumerate(pages, 1)
    ]


def in_sequence(parts: Sequence[str]) -> str:
    """Floats one after another. LaTeX holds only so many back, so pages are cleared in between."""
    return "\n".join(
        part if number % 16 or number == len(parts) else f"{part}\\clearpage\n"
        for number, part in enumerate(parts, 1)
    )
