"""Intervals, verdicts, `compare` and the stored format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dlbench
from conftest import invoke
from dlbench.report import comparisons, exports, labels, latex, rankings, verdicts
from dlbench.store.catalogue import built_in as built_in_tasks
from dlbench.store.reading import Store
from dlbench.store.safe_csv import write_csv

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "data" / "run-v1"


def results(errors, **columns):
    """A table with these RMSE values, by algorithm and then by seed."""
    row = dlbench.load_results(STORED).iloc[0].to_dict() | {
        "learn_seconds": 1.0,
        "encode_seconds": 0.1,
    }
    return pd.DataFrame(
        row | {"algorithm": name, "seed": seed, "rmse": value} | columns
        for name, values in errors.items()
        for seed, value in enumerate(values)
    )


def only_comparison(table):
    (found,) = comparisons.comparisons(labels.labelled(table), built_in_tasks())
    return found


def verdict_on(table):
    (found,) = verdicts.verdicts([only_comparison(table)]).values()
    return found


def test_a_stored_run_of_format_1_still_opens():
    run = Store(STORED).load()
    (row,) = run.table.to_dict("records")
    (record,) = (json.loads(path.read_text()) for path in STORED.glob("records/*.json"))
    assert record["format_version"] == 1 and row["algorithm"] == "1onb"
    assert all(row[name] == value for name, value in record["row"].items() if value is not None)
    assert run.curves["rmse"].tolist() == [point["rmse"] for point in record["curve"]]
    assert dlbench.load_results(STORED / "results.csv").at[0, "rmse"] == pytest.approx(row["rmse"])


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 2}')
    with pytest.raises(dlbench.InputError, match="upgrade dlbench"):
        dlbench.load_results(tmp_path)


def test_intervals_are_scipys(rng):
    a, b = rng.uniform(1, 2, (2, 6))
    found = only_comparison(results({"a": a, "b": b}))
    for ours, test in (
        (found.estimate("a", "rmse"), stats.ttest_1samp(a, 0)),
        (found.difference("a", "b"), stats.ttest_rel(a, b)),
    ):
        assert (ours.mean - ours.margin, ours.mean + ours.margin) == pytest.approx(
            test.confidence_interval()
        )


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [
        ({"a": [1, 2, 3], "b": [1.1, 2.1, 3.11]}, "a wins: better than b by 4.9%"),
        ({"a": [1, 2, 3], "b": [1.5, 1.9, 3.2]}, "No winner"),
        ({"a": [1, 2, 3], "b": [1.1, 2.1, 3.1], "c": [0.5, 2, 5]}, "No winner"),
        ({"a": [1, 2, 3], "b": [1 + 1e-9, 2 + 1e-9, 3 + 1e-9]}, "No winner"),
        ({"a": [1], "b": [9]}, "No winner"),
        ({"a": [1.1, 2.1, 9], "lucky": [1.2, 2.2]}, "a wins"),
    ],
)
def test_a_winner_is_named_only_beyond_the_noise(errors, verdict):
    assert verdict_on(results(errors)).startswith(verdict)


@pytest.mark.parametrize(
    "change",
    [
        {"threads": 7},
        {"hardware": "other"},
        {"device": "gpu"},
        {"jobs": 4},
        {"source": "new"},
        {"fill_budget": True},
    ],
)
def test_timings_from_different_conditions_are_never_pooled(change):
    both = pd.concat([results({"a": [1, 1]}), results({"a": [1, 1]}, learn_seconds=3.0, **change)])
    found = only_comparison(both)
    assert sorted(found.estimate(label, "learn_seconds").mean for label in found.ranking) == [1, 3]


def test_exports_escape_names():
    table = rankings.ranking(only_comparison(results({"a|b_%\\x<i>": [1, 2]})), full=False)
    assert r"| a\|b\_%\\x\<i\> |" in exports.markdown(table)
    assert r"a\textbar{}b\_\%\textbackslash{}x$<$i$>$ &" in latex.floats(table, "label")[0]


@pytest.mark.parametrize(
    ("column", "factors", "code", "word"),
    [
        ("learn_seconds", [1.3, 0.8, 2.2], 0, "regressions: 0"),
        ("learn_seconds", [2, 1.8, 2.2], 1, "slower"),
        ("encode_seconds", [0.5] * 3, 0, "faster"),
        ("rmse", [1.03] * 3, 1, "worse"),
        ("rmse", [0.97] * 3, 0, "better"),
        ("rmse", [1.08, 0.97, 1], 0, "regressions: 0"),
        ("recovered", [0.8] * 3, 1, "recovered"),
        ("data_rms", [2] * 3, 0, "data differs"),
    ],
)
def test_compare(tmp_path, column, factors, code, word):
    old = results({"a": [0.1, 0.2, 0.3]}, task="recovery", recovered=0.9)
    write_csv(old, tmp_path / "old" / "results.csv")
    write_csv(old.assign(**{column: old[column] * factors}), tmp_path / "new" / "results.csv")
    done = invoke("compare", tmp_path / "old", tmp_path / "new")
    assert done.exit_code == code and word in done.output


@pytest.mark.parametrize(
    ("change", "code", "word"),
    [
        ({"status": "crashed"}, 1, "fails"),
        ({"params": '{"rounds": 9}'}, 0, "rounds=9"),
        ({"threads": 9, "learn_seconds": 5.0}, 0, "not compared"),
    ],
)
def test_compare_knows_failures_and_other_machines(tmp_path, change, code, word):
    write_csv(results({"a": [1, 2]}), tmp_path / "old" / "results.csv")
    write_csv(results({"a": [1, 2]}, **change), tmp_path / "new" / "results.csv")
    done = invoke("compare", tmp_path / "old", tmp_path / "new")
    assert done.exit_code == code and word in done.output


def test_infinite_psnr_is_stored_as_valid_json_and_reported(tmp_path):
    options = {
        "tasks": "image-denoising",
        "algorithms": ["grouped", "dct"],
        "settings": {"sigma": 0},
    }
    table = dlbench.run("quick", tmp_path, seeds=2, **options)
    assert table.query("algorithm == 'grouped'")["rmse"].max() < 1e-4

    class Exact(dlbench.Denoiser):
        name, dtypes = "exact", ("float64",)

        def denoise_image(self, noisy, sigma, context):
            return noisy

    table = dlbench.run("quick", tmp_path, seeds=2, plugins=Exact, **options)
    assert list(table.query("algorithm == 'exact'")["psnr"]) == [np.inf] * 2
    for path in tmp_path.glob("records/*.json"):
        json.loads(path.read_text(), parse_constant=pytest.fail)
    assert "inf" in (tmp_path / "tables.md").read_text()
