"""The parts of a paper: a LaTeX file for each table and claim, and a PDF that holds them all."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dlbench.core.errors import InputError, Unavailable
from dlbench.store.folder import Folder

from . import latex
from .contents import Contents
from .figure_files import Rendered
from .file_names import LATEX, Slugs
from .tables import Table

SOURCE, PDF = "report.tex", "report.pdf"


@dataclass(frozen=True)
class Parts:
    """LaTeX by the name that its file and its label have."""

    tables: dict[str, list[str]]
    """The floats of each table."""
    claims: dict[str, str]

    @classmethod
    def of(cls, contents: Contents) -> Parts:
        slugs, tables, claims = Slugs(), {}, {}
        for table in contents.tables(full=False):
            label = slugs.new(table.name)
            tables[label] = floats(table, label, contents)
        for section in contents.sections:
            for each in section.differences:
                text = f"{each.claim()} {contents.omissions}"
                claims[slugs.new(f"claim {each.name}")] = latex.prose(text) + "\n"
        return cls(tables, claims)

    def files(self) -> dict[str, str]:
        """The content of each file, by its path in the run's folder."""
        texts = {label: "\n".join(parts) for label, parts in self.tables.items()} | self.claims
        everything = latex.in_sequence([part for parts in self.tables.values() for part in parts])
        return {f"{LATEX}{x}.tex": text for x, text in texts.items()} | {"tables.tex": everything}


def floats(table: Table, label: str, contents: Contents) -> list[str]:
    """A table's LaTeX, whose caption also says what is bold and who is left out."""
    notes = [table.caption, contents.omissions]
    if any(cell.bold for row in table.rows for cell in row):
        notes.insert(0, table.bold_means)
    return latex.floats(replace(table, caption=" ".join(filter(None, notes))), label)


def document(title: str, contents: Contents, parts: Parts, figures: Sequence[Rendered]) -> str:
    """An article with the claims, the figures and the tables."""
    texts = [contents.reproduction.text] if contents.reproduction else []
    pictures = [
        "\n".join(
            [
                r"\begin{figure}",
                r"\centering\sloppy",
                rf"\includegraphics[width=\figurewidth,height=0.7\textheight,keepaspectratio]{{{each.stem}.pdf}}",
                rf"\caption{{{latex.prose(each.caption)}}}",
                r"\end{figure}",
                "",
            ]
        )
        for each in figures
    ]
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx}",
        rf"\newcommand{{\figurewidth}}{{{min(contents.view.width, 4.75):g}in}}",
        r"\begin{document}",
        r"\sloppy\suppressfloats[t]",
        rf"\section*{{\raggedright {latex.prose(title)}}}",
        *(latex.prose(text) + "\n" for text in texts),
        *(rf"\input{{{LATEX}{name}}}" + "\n" for name in parts.claims),
        latex.in_sequence([*pictures, *(rf"\input{{{LATEX}{x}}}" + "\n" for x in parts.tables)]),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def check_compiler() -> None:
    if not shutil.which("pdflatex"):
        raise Unavailable(
            "--pdf needs pdflatex, with the packages booktabs and graphicx. Install TeX Live or "
            "MiKTeX, or leave --pdf out: the LaTeX files are written all the same."
        )


def compile_pdf(folder: Folder) -> None:
    """Make report.pdf from report.tex. LaTeX's own files stay out of the folder."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-no-shell-escape", "-halt-on-error", f"-output-directory={scratch}"]
        for _ in range(2):  # the second pass fills in the references
            done = subprocess.run(
                ["pdflatex", "-interaction=nonstopmode", *options, SOURCE],
                cwd=folder.path,
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
            if done.returncode:
                log = done.stdout.decode(errors="replace")
                reason = " ".join(re.findall(r"^! (.*)", log, re.M)[:1]) or log[-300:]
                raise InputError(f"pdflatex failed on {folder.path / SOURCE}: {reason}")
        folder.write(PDF, Path(scratch, PDF).read_bytes())
