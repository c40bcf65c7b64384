"""What a row and its table say is what happened."""

import subprocess
import sys
import tracemalloc
from itertools import count

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage import data

import dlbench
import reference
from conftest import invoke, learner_source
from dlbench.report import rankings
from dlbench.store.safe_csv import write_csv
from dlbench.tasks.measuring import measure
from dlbench.tasks.representation import Representation
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.planted import Planted
from test_report import only_comparison, results, verdict_on


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (2.0, "No winner: hasty is 6.0 times as fast as omp, but has a higher RMSE"),
        (1.001, "hasty wins"),
    ],
)
def test_no_coder_wins_on_time_at_a_worse_error(error, verdict):
    coding = {"task": "coding", "learn_seconds": np.nan}
    table = pd.concat(
        [
            results({"omp": [1, 1, 1]}, encode_seconds=0.6, **coding),
            results({"hasty": [error] * 3}, encode_seconds=0.1, **coding),
        ]
    )
    assert verdict_on(table).startswith(verdict)


@pytest.mark.parametrize(
    ("edit", "code", "words"),
    [
        (lambda t: t.assign(rmse=[0.03, 0.24, 0.03]), 1, "1 of 3 cases: seed 1"),
        (lambda t: t.assign(rmse=[0.01, 0.24, 0.001]), 1, "1 of 3 cases: seed 1"),
        (lambda t: t.assign(recovered=[0.9, 0.9, 0.2]), 1, "1 of 3 cases: seed 2"),
        (lambda t: t.assign(status="skipped", reason="not installed"), 1, "not installed"),
        (lambda t: t[:1], 0, "2 of 3 cases are not in the new run"),
    ],
)
def test_compare_misses_no_single_case(tmp_path, edit, code, words):
    old = results({"a": [0.03] * 3}, task="recovery", recovered=0.9)
    write_csv(old, tmp_path / "old" / "results.csv")
    write_csv(edit(old), tmp_path / "new" / "results.csv")
    done = invoke("compare", tmp_path / "old", tmp_path / "new")
    assert done.exit_code == code and words in " ".join(done.output.split())


def test_compare_says_that_a_run_was_cut_short(tiny_suite, tmp_path, no_report):
    def stop(progress):
        if progress.done == 1:
            raise KeyboardInterrupt

    dlbench.run(tiny_suite, tmp_path / "old", seeds=3)
    with pytest.raises(KeyboardInterrupt):
        dlbench.run(tiny_suite, tmp_path / "new", seeds=3, progress=stop)
    done = invoke("compare", tmp_path / "old", tmp_path / "new")
    assert "cut short" in done.output and "2 planned cases" in done.output


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("budget", [None, 100.0])
@pytest.mark.parametrize("scratch_mb", [0, 50])
def test_peak_memory_is_the_learners_own(rng, budget, scratch_mb):
    class Steady(dlbench.Learner):
        name = "steady"

        def learn(self, signals, context):
            atoms = np.ones((12500, 100))  # 10 MB
            for iteration in range(1, 31):
                atoms[0, 0] = iteration + 0 * np.ones(scratch_mb * 125_000).sum()
                yield dlbench.Dense(atoms)

    bench = TimedBench(0, "float64", budget=budget)
    learned = bench.learn(Steady(), rng.random((9, 100)), None)
    assert bench.costs.peak_mb == pytest.approx(10 + scratch_mb, abs=3)
    kept = [(each.iteration, each.dictionary.atoms[0, 0]) for each in learned.snapshots]
    assert kept == [(i, i) for i in (1, 2, 3, 5, 8, 12, 18, 27, 30)]


class OneAtom(dlbench.Dense):
    def encode(self, signals, sparsity, tolerance=None):
        return super().encode(signals, 1, tolerance)


def test_a_dictionarys_own_coder_is_named_and_omp_is_scored_beside_it():
    class Own(dlbench.Learner):
        name = "own"

        def learn(self, signals, context):
            yield OneAtom(reference.unit(signals[:20]))

    task = Representation(sparsity=3, n_train=50, n_test=40)
    problem = task.prepare(Planted(12, 16, 2), 0)
    numbers = measure(task, Own(), problem, TimedBench(0, "float64")).numbers
    atoms = reference.unit(problem.train[:20])
    for column, sparsity in (("rmse", 1), ("omp_rmse", 3)):
        codes = np.array([reference.omp(signal, atoms, sparsity) for signal in problem.test])
        assert numbers[column] == pytest.approx(reference.rmse(problem.test, codes @ atoms))
    assert numbers["coder"] == "OneAtom"
    assert type("Plain", (dlbench.UnionOfBases,), {}).coder == "top-s"
    assert type("Named", (OneAtom,), {"coder": "mine"}).coder == "mine"


def test_a_learner_is_given_only_a_precision_that_it_has(rng):
    seen = []

    class Wide(dlbench.Learner):
        name, dtypes, takes_init = "wide", ("float64",), True

        def learn(self, signals, context):
            seen.extend(array.dtype for array in (signals, context.init))
            yield dlbench.Dense(signals)

    signals = rng.standard_normal((9, 4), np.float32)
    dlbench.learn(signals, Wide, init=signals)
    assert seen == [np.float64] * 2


def test_the_note_says_what_the_budget_stopped_and_how_often(monkeypatch, rng):
    ticks = count()  # a clock that moves only when it is read
    monkeypatch.setattr("dlbench.tasks.clock.perf_counter", lambda: next(ticks))
    sizes = {"sparsity": 1, "external_atoms": 4, "internal_atoms": 4}
    learner = dlbench.make_learner("ak-c", internal_params={"iterations": 2}, **sizes)
    signals, external = rng.standard_normal((2, 30, 4))
    bench = TimedBench(0, "float64", budget=40)
    bench.learn(learner, signals, None, external)
    numbers = bench.costs.columns()
    flags = {name: value for name, value in numbers.items() if name.startswith("stopped")}
    table = pd.concat(
        [
            results({"ak-c": [1, 1]}, budget=40, **flags),
            results({"slow": [1, 1]}, budget=40).assign(stopped_by_budget=[True, False]),
        ]
    )
    caption = rankings.ranking(only_comparison(table), full=False).caption
    assert "20 s, stopped the external half of ak-c in 2 of 2 cases." in caption
    assert "budget of 40 s stopped slow in 1 of 2 cases." in caption


def test_a_table_says_where_a_method_was_tuned_on_its_data(tmp_path, no_report):
    options = {"tasks": "image-denoising", "algorithms": ["grouped", "dct"]}
    table = rankings.ranking(only_comparison(dlbench.run("quick", tmp_path, **options)), full=False)
    assert {row[0].text for row in table.rows} == {"grouped ‡", "dct"}
    assert "tuned on this data" in table.caption
    (tmp_path / "photos").mkdir()
    Image.fromarray(data.moon()).save(tmp_path / "photos" / "mine.png")
    own = dlbench.run("quick", tmp_path / "own", data=tmp_path / "photos", **options)
    assert list(own["status"]) == ["ok"] * 2 and not own["tuned_on_data"].any()


def test_the_denoising_headline_is_on_data_that_nothing_was_tuned_on():
    from dlbench.harness import suite

    assert suite.load("denoisers").experiment[0].dataset == "bsd68"


@pytest.mark.parametrize(("shape", "heading"), [((64,), "n_features=64"), ((4, 16), "patch=4x16")])
def test_signals_are_headed_and_drawn_in_their_own_shape(tmp_path, rng, no_report, shape, heading):
    from dlbench.report import galleries
    from dlbench.store.reading import Store

    np.save(tmp_path / "waves.npy", rng.standard_normal((1200, *shape)))
    options = {"tasks": "representation", "algorithms": "ak-svd", "data": tmp_path / "waves.npy"}
    found = only_comparison(dlbench.run("quick", tmp_path / "out", **options))
    assert heading in found.title and "8x8" not in found.title
    (chart,) = galleries.atoms(dlbench.AtomGallery(), found, [Store(tmp_path / "out")], 3)
    drawn = chart.figure.axes[0].images[0].get_array().shape
    assert drawn == ((9 * 49, 6 * 97) if shape == (64,) else (17 * 5, 6 * 17))


def test_the_hard_data_report_shows_where_a_strangers_learner_breaks(tmp_path):
    body = """
    if signals.mean() > 100:
        raise ValueError("too bright")
    yield dlbench.Dense(atoms)
    """
    (tmp_path / "mine.py").write_text(learner_source("mine", body))
    options = {"plugins": tmp_path / "mine.py", "algorithms": "ak-svd", "seeds": 1}
    settings = {"n_train": 500, "n_test": 200, "iterations": 10}
    table = dlbench.run("hard-data", tmp_path / "out", settings=settings, **options)
    errors = table.query("precision == 'float32'").set_index(["algorithm", "dataset"])["rmse"]
    lines = (tmp_path / "out" / "tables.md").read_text("utf-8").splitlines()
    header = next(line for line in lines if line.startswith("| algorithm")).split("|")
    mine = next(line for line in lines if line.startswith("| mine")).split("|")
    cells = {name.strip(): cell.strip() for name, cell in zip(header, mine, strict=True)}
    assert cells["offset"] == "error" and len(table["dataset"].unique()) == 7
    ratios = errors["mine"] / errors["ak-svd"]
    assert cells[ratios.idxmax()] == f"{ratios.max():.2f} !"
    assert (tmp_path / "out" / "figures" / "overview-representation.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("name", "features", "settings"),
    [
        ("sbo", 20000, {}),
        ("1onb", 20000, {}),
        ("uonb", 20000, {}),
        ("sukro", 64, {"n_atoms": 250_000}),
        ("pairwise-ak-svd", 64, {"n_atoms": 100_003}),
        ("dct", 60000, {"n_atoms": 1_000_000}),
    ],
)
def test_sizes_that_cannot_fit_are_refused_before_any_allocation(name, features, settings):
    signals = np.ones((20, features), np.float32)
    tracemalloc.start()
    with pytest.raises(dlbench.NotApplicable, match="the limit is"):
        dlbench.learn(signals, name, **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7


def test_references_name_the_right_papers():
    listing = " ".join(invoke("list").output.split())
    for words in ("Fu, Gao, Sun and Hong", "Efficient GPU implementation", "Kervrann", "Azzari"):
        assert words in listing
    assert all(f"after {author}" in listing for author in ("Dantas", "Hawe", "Lesage"))


def test_the_sklearn_module_needs_no_import_of_its_own():
    script = "import dlbench; print(dlbench.sklearn.DictionaryLearner().algorithm)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "mini-batch\n"


@pytest.mark.parametrize(("dtype", "verdict"), [("float32", "No winner"), ("float64", "a wins")])
def test_errors_that_are_only_rounding_name_no_winner(dtype, verdict):
    table = results(
        {"a": [1.7e-7] * 3, "b": [2.7e-7] * 3}, data_rms=1.0, dtype=dtype, precision=dtype
    )
    assert verdict_on(table).startswith(verdict)
