"""`dlbench history`: its verdicts, its figure, and a generated plugin from end to end."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import dlbench
from conftest import command, invoke
from dlbench.core.interfaces import Algorithm
from dlbench.plugin import registry

ROOT = Path(__file__).parents[1]


def git(folder, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=no"]
    done = subprocess.run(["git", *who, *arguments], cwd=folder, capture_output=True, check=True)
    return done.stdout.decode().strip()


def commit(folder, subject):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


def test_every_built_in_algorithm_is_tracked_by_a_class_of_its_own():
    from dlbench.history import built_in

    classes = [value for value in vars(built_in).values() if isinstance(value, type)]
    ours = {name for name, cls in registry.built_in().all(Algorithm).items() if not cls.requires}
    assert sorted(cls.about[1] for cls in classes) == sorted(ours)
    assert all(
        cls.about[3] == ("gpu" in registry.find(Algorithm, cls.about[1]).devices) for cls in classes
    )
    benchmark = built_in.denoiser_elad_aharon()
    benchmark.setup("cpu")
    assert 0 < benchmark.track_rmse("cpu") < 12 and 0 < benchmark.track_one_minus_ssim("cpu") < 0.3
    with pytest.raises(NotImplementedError):
        benchmark.setup("gpu")


def test_the_committed_history_loads_and_is_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    history = dlbench.load_history()
    assert history["commit"].nunique() >= 3
    assert set(history["measure"]) == {"seconds", "peak bytes", "RMSE", "1 - SSIM"}
    times = history[history["measure"] == "seconds"]
    assert times["value"].between(times["low"], times["high"], "neither").mean() > 0.9
    assert invoke("history", "--no-run", "--out", tmp_path).exit_code == 0
    assert (tmp_path / "history.png").stat().st_size > 10_000


def store(folder, name, seconds=(0.99, 1, 1.01), rmse=0.1):
    """Write a commit's results as asv does. All commits get one date, so only git orders them."""
    low, median, high = seconds
    columns = ["result", "params", "version", "stats_q_25", "stats_q_75"]
    results = {
        "b.learner_mine.time_run": [[median], [["'cpu'"]], "v", [low], [high]],
        "b.learner_mine.track_rmse": [rmse and [rmse], [["'cpu'"]], "v"],
    }
    about = {"commit_hash": name, "date": 0, "env_name": "py", "params": {"machine": "m"}}
    root = folder / "results" / "asv"
    (root / "m").mkdir(parents=True, exist_ok=True)
    (root / "benchmarks.json").write_text(json.dumps({x: {"version": "v"} for x in results}))
    content = about | {"result_columns": columns, "results": results}
    (root / "m" / f"{name[:8]}.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("change", "said", "is_flagged"),
    [
        ({}, "Nothing is slower or worse.", False),
        ({"seconds": (1.49, 1.5, 1.6)}, "SLOWER  mine takes 1.50 times as long", True),
        ({"seconds": (1.02, 1.5, 2.4)}, "Nothing is slower or worse.", False),  # a noisy hour
        ({"seconds": (0.49, 0.5, 0.6)}, "faster  mine takes 0.50 times as long", False),
        ({"rmse": 0.1014}, "WORSE   mine has a 1.4% higher RMSE: 0.1014 against 0.1", True),
        ({"rmse": 0.1005}, "slight  mine has a 0.5% higher RMSE", False),
        ({"rmse": None}, "FAILED  mine gives no result", True),
        ({"rmse": float("nan")}, "FAILED  mine gives no result", True),
    ],
)
def test_a_commit_is_judged_against_its_parent(tmp_path, monkeypatch, change, said, is_flagged):
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init")
    store(tmp_path, commit(tmp_path, "First"))
    store(tmp_path, commit(tmp_path, "Second"), **change)
    done = invoke("history", "--no-run")
    before, _, after = done.output.partition(" Second\n")
    assert done.exit_code == 0 and "No earlier result" in before and said in after
    assert ("Nothing is slower" in after) != is_flagged
    drawn = pd.read_csv(tmp_path / "results" / "runs" / "history" / "history.csv")
    assert drawn["flagged"].sum() == (is_flagged and "FAILED" not in said)


def test_branches_are_not_compared_and_a_gap_blames_no_single_commit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init")
    first, good = commit(tmp_path, "First"), commit(tmp_path, "Good")
    git(tmp_path, "checkout", "-b", "side", first)
    side = commit(tmp_path, "Side")
    commit(tmp_path, "Not measured")
    bad = commit(tmp_path, "Bad")
    for name, rmse in ((first, 0.1), (good, 0.05), (side, 0.1), (bad, 0.2)):
        store(tmp_path, name, rmse=rmse)
    output = invoke("history", "--no-run").output
    assert "Side\n  Nothing is slower or worse." in output and output.count("WORSE") == 1
    assert f"among 2 commits. To find it: dlbench history {side[:8]}..{bad[:8]}" in output


def test_a_mended_commit_is_judged_against_the_last_that_worked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init")
    for subject, rmse in (("Good", 0.1), ("Broken", None), ("Mended", 0.109)):
        store(tmp_path, commit(tmp_path, subject), rmse=rmse)
    assert "Mended\n  WORSE   mine has a 9.0% higher RMSE" in invoke("history", "--no-run").output


@pytest.mark.slow
def test_a_generated_plugin_is_judged_commit_by_commit(tmp_path, monkeypatch):
    pytest.importorskip("asv", reason="needs the history extra")
    assert command("new-plugin", "my-method", cwd=tmp_path).returncode == 0
    folder, module = tmp_path / "my-method", Path("src", "dlbench_my_method", "__init__.py")
    assert not any(str(x) in (folder / "asv.conf.json").read_text() for x in (ROOT, tmp_path))

    def edit(old, new, subject):
        source = (folder / module).read_text()
        assert old in source
        (folder / module).write_text(source.replace(old, new))
        commit(folder, subject)

    def history():
        done = command("history", cwd=folder)
        assert "Traceback" not in done.stderr, done.stderr
        assert "machine [" not in done.stdout  # asv's first question
        return done.returncode, done.stdout

    git(folder, "init")
    edit("int = 50", "int = 6", "Start")
    edit("replace the update", "change the update", "Reword")
    code, output = history()
    assert code == 0 and "Reword\n  Nothing is slower or worse." in output, output

    pause = "            __import__('time').sleep(0.1)\n"
    edit("            yield", pause + "            yield", "Dawdle")
    code, output = history()
    assert code == 1 and "Dawdle\n  SLOWER  my-method takes" in output and "WORSE" not in output

    git(tmp_path, "clone", folder, "else where")
    folder.rename(tmp_path / "gone")
    folder = tmp_path / "else where"
    edit("int = 6", "int = 4", "Stop early")
    code, output = history()
    assert code == 1 and "Stop early\n  WORSE   my-method has a" in output, output
    assert "higher RMSE" in output and "SLOWER" not in output
