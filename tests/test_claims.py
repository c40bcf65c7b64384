"""What a report claims, on simulated results: winners, paired differences, sweeps and digits."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dlbench.core.measures import TIME, Measure
from dlbench.report import statistics
from dlbench.report.contents import Contents
from dlbench.report.digits import Scale
from dlbench.report.view import View
from dlbench.store.catalogue import built_in
from test_report import results

ROW = results({"a": [1]}).iloc[0].to_dict()


def table_of(errors, **columns):
    """Results with these RMSE values, by sparsity, then algorithm (a, b and so on), then seed."""
    settings = json.loads(ROW["settings"])
    return pd.DataFrame(
        ROW
        | {"settings": json.dumps(settings | {"sparsity": step + 1}), "sparsity": step + 1}
        | {"algorithm": "abcdefgh"[rival], "seed": seed, "rmse": value}
        | columns
        for (step, rival, seed), value in np.ndenumerate(errors)
    )


def simulated(rng, shape, gain=0.0):
    """Seeds differ far more than rivals do. The first rival's error is lower by `gain`."""
    errors = 1 + 0.1 * rng.standard_normal((shape[0], 1, shape[2]))
    errors = errors + 0.01 * rng.standard_normal(shape)
    errors[:, 0] -= gain
    return Contents(table_of(errors, against="a"), built_in())


def outcomes(contents):
    return [x.outcome for each in contents.sections[0].differences for x in each.members]


@pytest.mark.parametrize(
    ("shape", "runs"),
    [
        ((4, 2, 3), 150),
        *(
            pytest.param(shape, 1000, marks=pytest.mark.slow)
            for shape in [(1, 2, 3), (1, 6, 5), (5, 2, 5)]
        ),
    ],
)
def test_with_no_true_difference_a_claim_is_made_in_at_most_one_run_of_twenty(shape, runs):
    rng, winners, claims = np.random.default_rng(0), 0, 0
    for _ in range(runs):
        contents = simulated(rng, shape)
        winners += any(" wins" in text for text in contents.verdicts.values())
        claims += set(outcomes(contents)) != {"unclear"}
    print(f"{winners} winners and {claims} claims in {runs} runs")
    # With two rivals the rate is exactly 5%, so a sample of runs can be a little over.
    assert max(winners, claims) <= stats.binom.ppf(0.99, runs, 0.05)


def test_a_planted_difference_is_found(rng):
    for _ in range(20):
        contents = simulated(rng, (3, 4, 8), gain=0.05)
        assert all(text.startswith("a wins") for text in contents.verdicts.values())
        assert set(outcomes(contents)) == {"better"}


def test_p_values_and_intervals_are_scipys_corrected_for_their_number(rng):
    errors = rng.uniform(1, 1.1, (2, 3, 6)) + np.array([[0], [0.1], [0.05]])
    (found,) = Contents(table_of(errors, against="a"), built_in()).sections[0].differences
    assert len(found.members) == 4
    for each in found.members:
        step = errors[each.comparison.asked["sparsity"] - 1]
        test = stats.ttest_rel(step["abc".index(each.rival)], step[0])
        assert each.p_value == pytest.approx(min(4 * test.pvalue, 1))
        low, high = test.confidence_interval(1 - 0.05 / 4)
        assert each.gap.margin_among(each.n_tests) == pytest.approx((high - low) / 2)


def test_holms_method_on_a_case_worked_by_hand():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_sweep_has_one_table_of_algorithms_by_values():
    errors = np.array([[[3, 3.2], [4, 4.2]], [[2.5, 2.7], [2, 2.2]], [[1, 1.2], [1.5, 1.7]]])
    (sweep,) = Contents(table_of(errors), built_in()).sections[0].sweeps
    table = sweep.table()
    assert table.header == ["algorithm", "sparsity = 1", "sparsity = 2", "sparsity = 3"]
    assert [[x.order for x in row[1:]] for row in table.rows] == pytest.approx(errors.mean(2).T)
    assert [[x.bold for x in row[1:]] for row in table.rows] == [[1, 0, 1], [0, 1, 0]]


def test_a_larger_dictionary_does_not_win_against_a_smaller_one():
    def sized(n_atoms, errors):
        return results(errors, params=json.dumps({"n_atoms": n_atoms}), n_atoms=n_atoms)

    small = sized(64, {"a": [2, 2.1, 2.2], "b": [2.5, 2.61, 2.7]})
    large = sized(256, {"a": [1.5, 1.61, 1.7], "b": [1, 1.1, 1.2]})
    contents = Contents(pd.concat([small, large]), built_in())
    found = {each.asked["n_atoms"]: text[:6] for each, text in contents.verdicts.items()}
    assert found == {64: "a wins", 256: "b wins"}
    assert [each.setting for each in contents.sections[0].sweeps] == ["n_atoms"]
    mixed = pd.concat([small.query("algorithm == 'a'"), large.query("algorithm == 'b'")])
    (text,) = Contents(mixed, built_in()).verdicts.values()
    assert text.startswith("No winner: b leads, but has 256 atoms against the 64 of a.")


def test_sizes_past_what_the_data_has_count_once_at_their_real_value():
    def asked(size):
        settings = json.dumps(json.loads(ROW["settings"]) | {"n_train": size})
        errors = {"a": [1, 1.1, 1.2], "b": [2, 2.11, 2.2]}
        return results(errors, settings=settings, n_train=min(size, 447), against="a")

    (section,) = Contents(pd.concat(map(asked, (100, 2000, 8000))), built_in()).sections
    (sweep,) = section.sweeps
    assert sweep.values == [100, 447] and "no more than 447 training signals" in sweep.note()
    assert "in both settings" in section.differences[0].claim()


def test_a_claim_tells_of_a_rival_with_more_atoms_and_keeps_its_name_when_renamed():
    table = pd.concat(
        results({name: errors}, params=json.dumps({"n_atoms": size}), n_atoms=size, against="a")
        for name, size, errors in (("a", 64, [2, 2.11, 2.2]), ("b", 256, [1, 1.1, 1.2]))
    )
    (found,) = Contents(table, built_in(), View(names={"a": "Ours"})).sections[0].differences
    assert "Ours has fewer atoms than b." in found.claim() and "Ours" not in found.name


def test_a_verdict_states_its_seeds_and_who_was_stopped():
    stopped = results({"b": [2, 3.1, 4]}, stopped_by_budget=True, stopped="learning", budget=2.0)
    table = pd.concat([results({"a": [1, 2, 3]}, budget=2.0), stopped])
    (text,) = Contents(table, built_in()).verdicts.values()
    assert "Based on 3 seeds. The time budget of 2 s stopped b." in text


def test_a_baseline_that_learns_nothing_divides_the_total_times():
    denoiser = results({"a": [1, 1]}, learn_seconds=np.nan, encode_seconds=0.5)
    contents = Contents(
        pd.concat([denoiser, results({"b": [2, 2]})]).assign(baseline="a"), built_in()
    )
    table = contents.ranking(contents.comparisons[0], full=False)
    assert [row[-1] for row in table.texts()] == ["time / a", "1.0", "2.2"]


def test_the_overview_ranks_across_tasks():
    first = results({"a": [1, 1], "b": [2, 2], "c": [3, 3]})
    second = results({"a": [2, 2], "b": [3, 3], "c": [1, 1]}, task="patch-denoising")
    overview = Contents(pd.concat([first, second]), built_in()).standings
    assert overview.texts()[1:] == [
        ["a", "75", "2", "1", "2"],
        ["c", "50", "2", "3", "1"],
        ["b", "25", "2", "2", "3"],
    ]


def test_choosing_what_to_show_renames_and_says_who_is_left_out():
    table = results({"a": [1, 1.1], "b": [2, 2.2], "c": [3, 3.3]})
    view = View(["b", "c"], ["rmse"], {"b": "Ours", "rmse": "Error"})
    contents = Contents(table, built_in(), view)
    shown = contents.ranking(contents.comparisons[0], full=False)
    assert shown.header == ["algorithm", "Error"]
    assert [row[0].text for row in shown.rows] == ["Ours", "c"]
    assert "also had a" in contents.omissions


@pytest.mark.parametrize("measure", [Measure("x"), Measure("x", kind="error"), TIME])
def test_digits_end_where_the_interval_does(rng, measure):
    for _ in range(300):
        means = 10.0 ** rng.uniform(-9, 7) * rng.uniform(1, 30, 4)
        found = [statistics.Estimate(x, x * 10 ** rng.uniform(-4, -1), 5) for x in means]
        scale = Scale.of(measure, found)
        for each in found:
            mean, margin = scale.text(each.mean, each.margin).split(" ± ")
            assert len(mean.partition(".")[2]) == len(margin.partition(".")[2])
            assert 1 <= len(re.sub(r"\D", "", margin).strip("0")) <= 2
            assert abs(float(mean) / scale.factor - each.mean) <= each.margin / 1.9
            assert float(margin) / scale.factor == pytest.approx(each.margin, rel=0.5)
