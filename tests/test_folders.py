"""Output folders: users' files are safe, there is one writer, and damage costs only what it hit."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dlbench
from conftest import TINY_SUITE, invoke
from dlbench import InputError
from dlbench.store.reading import Store

ROOT = Path(__file__).parents[1]
FIGURE = "figures/error-time-representation"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def run(suite, out, **options):
    """The table, and how many cases were reused."""
    seen = []
    return dlbench.run(suite, out, progress=seen.append, **options), seen[-1].reused


class Stop(Exception):
    pass


def stop(_):
    raise Stop


def reusable(suite, out, **options):
    """How many cases a run would reuse. It is stopped before it runs the others."""
    seen = []
    with pytest.raises(Stop):
        dlbench.run(suite, out, progress=lambda x: stop(seen.append(x)), **options)
    return seen[0].reused


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    path = tmp_path_factory.mktemp("suite") / "tiny.toml"
    path.write_text(TINY_SUITE)
    return path


@pytest.fixture(scope="module")
def finished(suite, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    dlbench.run(suite, folder, seeds=2)
    return folder


@pytest.fixture
def out(finished, tmp_path):
    """A copy of a finished run of two cases."""
    return Path(shutil.copytree(finished, tmp_path / "out"))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("dlbench.report.figure_files._charts", lambda *_: [])


@pytest.mark.parametrize(
    "name", ["results.csv", "tables.tex", "tables.md", "run.json", "report.html", f"{FIGURE}.png"]
)
def test_a_users_file_in_the_way_is_named_before_any_case_runs(suite, tmp_path, name):
    put(tmp_path / name, b'{"mine": 1}\n')
    before = contents(tmp_path)
    done = invoke("run", suite, "--out", tmp_path)
    assert done.exit_code == 1 and Path(name).name in done.output and "--out" in done.output
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["results.csv", "tables.tex", f"{FIGURE}.pdf", f"{FIGURE}.csv"])
def test_an_edited_file_is_not_overwritten(suite, out, name):
    put(out / name, (out / name).read_bytes() + b"% my note\n")
    before = contents(out)
    with pytest.raises(InputError, match=Path(name).name):
        dlbench.run(suite, out, seeds=3)
    assert contents(out) == before


def test_unrelated_files_are_left_alone(suite, out, monkeypatch, no_figures):
    names = [f"{FIGURE}.svg", "figures/noise-recovery.png", "records/mine.json", "notes.txt"]
    for name in names:
        put(out / name, b"mine")
    monkeypatch.chdir(out)
    assert "2 reused" in invoke("run", suite, "--seeds", 2, "--out", ".").output
    assert [(out / name).read_bytes() for name in names] == [b"mine"] * 4
    assert not (out / f"{FIGURE}.png").exists()  # ours, and no figure of this run


@pytest.mark.parametrize("where", ["in place", "elsewhere"])
def test_a_report_keeps_a_users_tables(out, tmp_path, where):
    target = out if where == "in place" else tmp_path / "paper"
    put(target / "tables.tex", b"mine")
    done = invoke("report", out, "--out", target)
    assert done.exit_code == 1 and "tables.tex" in done.output
    assert (target / "tables.tex").read_bytes() == b"mine"


def test_the_history_keeps_a_users_file(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    put(tmp_path / "history.csv", b"mine")
    done = invoke("history", "--no-run", "--out", tmp_path)
    assert done.exit_code == 1 and "history.csv" in done.output
    assert contents(tmp_path) == {tmp_path / "history.csv": b"mine"}


def test_a_folder_with_no_memory_resumes_and_loses_no_edit(suite, out):
    shutil.rmtree(out / ".dlbench", ignore_errors=True)
    put(out / "tables.md", (out / "tables.md").read_bytes() + b"Remember the appendix.\n")
    with pytest.raises(InputError, match=r"since: [^,]*tables\.md\. "):
        dlbench.run(suite, out, seeds=2)
    (out / "tables.md").unlink()
    edited = (out / "results.csv").read_bytes().replace(b"ak-svd", b"AK-SVD")
    put(out / "results.csv", edited)
    assert run(suite, out, seeds=2)[1] == 2
    assert edited in contents(out).values()


@pytest.mark.parametrize("stored", ["results/reference/separable", "tests/data/run-v1"])
def test_stored_results_are_reported(stored, tmp_path, no_figures):
    shutil.copytree(ROOT / stored, tmp_path / "out")
    assert invoke("report", tmp_path / "out").exit_code == 0
    assert "RMSE" in (tmp_path / "out" / "tables.md").read_text("utf-8")


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_while_a_file_is_put_in_place_blocks_nothing(
    suite, out, monkeypatch, no_report, moment
):
    replace = Path.replace

    def killed(scratch, path):
        if path.name != "results.csv" or moment == "after":
            replace(scratch, path)
        if path.name == "results.csv":
            raise Stop

    with monkeypatch.context() as patch, pytest.raises(Stop):
        patch.setattr(Path, "replace", killed)
        dlbench.run(suite, out, seeds=1)
    assert run(suite, out, seeds=2)[1] == 2


@pytest.mark.parametrize("second", ["run", "report"])
def test_a_second_writer_is_refused(suite, out, no_report, second):
    seen = []
    line = ["run", suite, "--out", out] if second == "run" else ["report", out]
    table = dlbench.run(suite, out, seeds=2, progress=lambda _: seen.append(invoke(*line)))
    assert seen[0].exit_code == 1 and "Another dlbench command" in seen[0].output
    assert list(table["seed"]) == [0, 1]


def test_tables_stand_in_for_lost_records(out, no_figures):
    table, text = dlbench.load_results(out), (out / "tables.md").read_bytes()
    next((out / "records").iterdir()).unlink()
    pd.testing.assert_frame_equal(dlbench.load_results(out), table, check_dtype=False)
    shutil.rmtree(out / "records")
    pd.testing.assert_frame_equal(dlbench.load_results(out), table, check_dtype=False)
    assert invoke("report", out).exit_code == 0 and (out / "tables.md").read_bytes() == text


def test_a_report_of_nothing_keeps_the_tables(out):
    shutil.rmtree(out / "records")
    (out / "results.csv").unlink()
    before = contents(out)
    done = invoke("report", out)
    assert done.exit_code == 1 and "nothing to report" in done.output and contents(out) == before


DAMAGE = {
    "no keys": lambda record: {"format_version": 1},
    "no provenance": lambda record: {k: v for k, v in record.items() if k != "provenance"},
    "no error": lambda record: record | {"row": record["row"] | {"rmse": None}},
    "text for a number": lambda record: record | {"row": record["row"] | {"rmse": "low"}},
    "a list for a row": lambda record: record | {"row": []},
    "a number for a curve": lambda record: record | {"curve": 3},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_not_used(suite, out, damage):
    errors = list(dlbench.load_results(out)["rmse"])
    path = next((out / "records").iterdir())
    path.write_text(json.dumps(DAMAGE[damage](json.loads(path.read_text()))))
    assert list(dlbench.load_results(out)["rmse"]) == errors
    assert reusable(suite, out, seeds=2) == 1


def test_damaged_files_are_written_again(suite, out):
    first = out / "dictionaries" / f"{dlbench.load_results(out).at[0, 'record']}.npz"
    for path in (first, out / "run.json", out / "report.html", out / f"{FIGURE}.png"):
        halve(path)
    put(out / "tables.tex", b"")
    assert invoke("report", out).exit_code == 0
    assert (out / "report.html").read_text("utf-8").rstrip().endswith("</html>")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dlbench.report.write_report", lambda *_: None)
        assert run(suite, out, seeds=2)[1] == 1
    assert dlbench.load_dictionary(first).shape == (16, 12)


def test_a_case_whose_pictures_are_damaged_runs_again(tmp_path, no_report):
    options = {"tasks": "image-denoising", "algorithms": "dct", "seeds": 1}
    count = len(dlbench.run("quick", tmp_path, **options))
    halve(next((tmp_path / "pictures").iterdir()))
    assert reusable("quick", tmp_path, **options) == count - 1


def test_a_run_knows_how_many_cases_it_lacks(suite, out):
    assert Store(out).load().missing == 0
    assert reusable(suite, out, seeds=5) == 2
    assert Store(out).load().missing == 3
