"""Telling from its content whether dlbench wrote a file, when no recorded digest matches it."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from pathlib import Path

from . import formats

CASE_FOLDERS = ("records", "dictionaries", "pictures")
"""Their files are named by digests, so none is a user's."""

ENDS = {
    ".png": (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", b"IEND"),
    ".pdf": (b"%PDF-1.4\n%\xac\xdc", b"%%EOF"),
    ".html": (b'<!doctype html>\n<html lang="en">', b"</html>"),
}
"""How our files of each type begin, and the mark that ends a whole one."""

PATTERNS = {
    "results.csv": rb"task,algorithm,params,dataset,status,reason,[^\n]*,record,format_version.*",
    "curves.csv": rb"record,iteration,seconds(,\w+)*,train_rmse(,[^\n]*)?\r?\n.*",
    "trials.csv": rb"chosen,task,algorithm,params,[^\n]*,format_version\r?\n.*",
    "history.csv": rb"date,commit,machine,algorithm,device,measure,value,.*",
    "report.html": rb"<!doctype html>.*>Who wins<.*</html>\s*",
    "tables.tex": rb"(\\begin\{table\}\s+\\centering\\small\s.*\\end\{table\}\s*)?",
    "tables.md": rb"# [^\n]*\n(\s*## [^\n]*\n\s*\|[^\n]*\n\| --[-:] \|.*)?",
}


def mark_of(content: bytes) -> str:
    """The digest by which a report's page lists a file. Pages of 0.1.0 have no such list."""
    return hashlib.sha256(content).hexdigest()[:16]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _loads(path: Path) -> bool:
    if path.suffix == ".npz":
        return formats.arrays_load(path)
    readers = {"run.json": formats.read_plan, "provenance.json": formats.read_provenance}
    return readers.get(path.name, formats.read_record)(path) is not None


def is_damaged(folder: Path, name: str) -> bool:
    """Whether a file that dlbench once wrote has been broken, as opposed to edited or replaced."""
    path = folder / name
    if name.startswith("records/"):
        return not {"files", "inputs"} <= set(formats.read_record(path) or ())
    if path.suffix == ".npz":
        return not _loads(path)
    content = path.read_bytes()
    if not content.strip(b"\0"):
        return True
    if path.suffix == ".json":
        if not _parses(path) or not json.loads(content):
            return True
        return b'"format_version"' in content and not _loads(path)
    if path.suffix in ENDS:
        start, end = ENDS[path.suffix]
        return start.startswith(content[: len(start)]) and end not in content
    return False


def looks_ours(folder: Path, name: str) -> bool:
    """Whether a file that is not listed in `.dlbench/written` looks like one that dlbench wrote."""
    path = folder / name
    if name.partition("/")[0] in CASE_FOLDERS:
        return True
    if path.suffix == ".json":
        cut_short = _read(path).startswith(b'{"format_version": 1, "') and not _parses(path)
        return cut_short or _loads(path)
    page = _read(folder / "report.html")
    if listed := re.search(rb'<meta name="dlbench-files" content="([^"]*)">', page):
        if name == "report.html":
            return page.rstrip().endswith(b"</html>")
        if path.stem == "tables" or name.startswith(("figures/", "latex/")) or name == "report.tex":
            return mark_of(_read(path)).encode() in listed[1].split()
    if name in PATTERNS:
        matches = re.fullmatch(PATTERNS[name], _read(path), re.DOTALL) is not None
        return matches and (path.stem != "tables" or _tables_agree(folder, _read(path)))
    if path.suffix != ".csv" and b"Matplotlib" not in _read(path):
        return False
    if path.stem == "history":
        return looks_ours(folder, "history.csv")
    picture = _read(path.with_suffix(".png"))
    if looks_ours(folder, "report.html"):  # which holds each of its figures
        return bool(picture) and base64.b64encode(picture) in _read(folder / "report.html")
    return b"Matplotlib" in picture and _holds_results(folder)


def _tables_agree(folder: Path, tables: bytes) -> bool:
    """Whether a file of tables is dlbench's, and not a user's file in the same format.

    Every word and number in it must be in report.html. Without that report, results must lie beside
    it.
    """
    if not looks_ours(folder, "report.html"):
        return _holds_results(folder)
    page = re.sub(rb"base64,[^\"]*", b"", _read(folder / "report.html"))
    text = re.sub(rb"\\(begin|end)\{.*|\\[a-z]+", b" ", tables)
    said, shown = (set(re.findall(rb"[A-Za-z]+|[0-9]+", x)) for x in (text, page))
    return said <= shown


def _parses(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except ValueError:
        return False
    return True


def _holds_results(folder: Path) -> bool:
    return any(looks_ours(folder, name) for name in ("run.json", "results.csv", "report.html"))
