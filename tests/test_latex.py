"""The LaTeX of a report compiles, and fits the page."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import dlbench
from conftest import command, invoke
from dlbench.harness import suite as suites
from dlbench.report import paper
from dlbench.report.contents import Contents
from dlbench.report.view import View
from dlbench.store.catalogue import built_in
from dlbench.store.reading import Store
from test_plugins import EXAMPLES
from test_report import results

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "results" / "reference"
SMALL = {
    "quick": {},
    "gpu-paper": {"n_train": 1024, "n_test": 256, "iterations": 2, "rounds": 1},
    "gpu-speed": {"n_train": 1024, "n_test": 256, "iterations": 2, "rounds": 1, "n_signals": 50},
}
"""The settings for suites with no reference run."""
CLASSES = ["10pt", "11pt", "12pt", "10pt,twocolumn", "12pt,a4paper,twocolumn"]


def compiled(folder, source):
    """The text of the PDF, after checking that nothing sticks out of a page or is undefined."""
    (folder / "main.tex").write_text(source, "utf-8")
    for _ in range(2):
        line = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main.tex"]
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    faults = r"Overfull .*|Float too large.*|.*undefined.*|.*multiply.defined.*|Missing char.*"
    assert re.findall(faults, (folder / "main.log").read_text(errors="replace")) == []
    return text_of(folder / "main.pdf")


def text_of(pdf):
    text = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True).stdout.decode()
    return " ".join(text.split())


def article(contents, options):
    tables = paper.Parts.of(contents).files()["tables.tex"]
    opening = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    return f"{opening}\n{tables}\n\\end{{document}}\n"


@pytest.mark.parametrize("name", suites.built_in())
def test_every_built_in_suite_fits_the_page(name, tmp_path, no_report):
    if name in SMALL:
        dlbench.run(name, tmp_path / "run", settings=SMALL[name], device="cpu")
    run = Store(tmp_path / "run" if name in SMALL else REFERENCE / name).load()
    table = run.table
    if name.startswith("gpu"):  # as a machine with a card would add them
        table = pd.concat([table, table.assign(device="gpu", transfer_seconds=0.01)])
    contents = Contents(table.assign(against=table["algorithm"].iloc[0]), run.catalogue)
    for options in CLASSES:
        text = compiled(tmp_path, article(contents, options))
        assert all(x in text for x in table.query("status == 'ok'")["algorithm"].unique())


def test_long_and_odd_names_fit_and_stay_text(tmp_path):
    names = [
        "W" * 60,
        "a_b & 100% {c} #1 $x^2$ ~ <é>",
        r"\input{main}",
        "[1] \N{GREEK SMALL LETTER BETA}-SVD",
    ]
    errors = {x: [1e-7 * (1 + i), 1e-7 * (1.1 + i)] for i, x in enumerate(names)}
    errors |= {f"rival-{i}": [i * 1e-6, i * 1.1e-6] for i in range(1, 60)}
    every = ["rmse", "omp_rmse", "train_rmse", "learn_seconds", "encode_seconds", "n_parameters"]
    for view in (View(), View(columns=every)):
        contents = Contents(results(errors, against=names[0]), built_in(), view)
        for options in CLASSES:
            text = compiled(tmp_path, article(contents, options))
            assert "input{main}" in text and "100% {c} #1" in text and "rival-59" in text


@pytest.mark.slow
def test_the_guides_example_goes_from_one_file_to_a_paper(tmp_path):
    guide = (ROOT / "docs" / "publishing.md").read_text("utf-8")
    commands, source = (re.search(f"```{x}\n(.*?)```", guide, re.S)[1] for x in ("sh", "latex"))
    (tmp_path / "mod.py").write_text(EXAMPLES["mod.py"])
    for line in commands.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        done = command(*arguments, cwd=tmp_path)
        assert program == "dlbench" and done.returncode == 0, done.stderr
    whole = text_of(tmp_path / "study" / "report.pdf")
    for text in (whole, compiled(tmp_path, source)):
        assert "MOD has a significantly lower" in text and "sparsity = 8" in text
        assert "Figure 1" in text and "AK-SVD" in text


def test_the_whole_report_fits_too(tmp_path):
    done = invoke("report", REFERENCE / "separable", "--out", tmp_path, "--pdf", "--against", "dct")
    assert done.exit_code == 0 and "dct has a significantly higher" in text_of(
        tmp_path / "report.pdf"
    )
    compiled(tmp_path, (tmp_path / "report.tex").read_text("utf-8"))
