"""Autoencoders, their tasks, and the activations of a real language model."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
from conftest import command
from dlbench.tasks.measuring import measure
from dlbench.tasks.reconstruction import FeatureRecovery, Reconstruction
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.activations import Activations
from dlbench_datasets.rare_features import RareFeatures


def test_planted_features_fire_by_zipfs_law(rng):
    data = RareFeatures(40, 20, 2, exponent=1).signals(40_000, 5, (), rng)
    amounts = data.train @ np.linalg.pinv(data.planted)
    amounts -= amounts.min(axis=0)
    odds = 1 / np.arange(1, 21)
    assert_allclose((amounts > 1e-3).mean(axis=0), 2 * odds / odds.sum(), rtol=0.1)
    assert amounts[amounts > 1e-3].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("threshold", "sparsity"), [(0, 3), (2.5, None), (2.5, 2)])
def test_an_autoencoder_codes_by_its_definition_after_saving(rng, tmp_path, threshold, sparsity):
    atoms, encoder, signals = (rng.standard_normal((n, 6)) for n in (20, 20, 50))
    bias, offsets = rng.standard_normal(6), rng.standard_normal(20)
    dlbench.Autoencoder(atoms, bias, encoder, offsets, threshold).save(tmp_path / "a.npz")
    loaded = dlbench.load_dictionary(tmp_path / "a.npz")
    active = (signals - bias) @ encoder.T + offsets
    active *= (active > threshold) & (active >= np.sort(active)[:, [-(sparsity or 20)]])
    assert_allclose(loaded.decode(loaded.encode(signals, sparsity)), active @ atoms + bias)
    assert loaded.n_parameters == 2 * 120 + 26


@dataclass(frozen=True)
class Oracle(dlbench.Learner):
    """Two of three planted axes, and an encoder that gives half of the first coefficient."""

    name = "oracle"
    goals = ("sparsity", "positive", "bias")

    def learn(self, signals, context):
        atoms = np.eye(3, dtype="f")[:2]
        yield dlbench.Autoencoder(atoms, np.ones(3, "f"), atoms * [[0.5], [0]], np.zeros(2))


class SquaredLength(dlbench.Downstream):
    def loss(self, signals):
        return 1.0 if signals is None else 101 - np.square(signals).mean()

    def digest(self):
        return ""


def test_the_measures_are_those_of_their_definitions(rng):
    test = 1 + abs(rng.standard_normal((50, 3))) * np.geomspace(0.1, 9, 50)[:, None]
    planted = np.array([[0, 3, 4], [-1, 0, 0], [0, 0, 1.0]])
    problem = dlbench.Problem(test, test, atoms=planted, downstream=SquaredLength())
    found = measure(Reconstruction(sparsity=2), Oracle(), problem, TimedBench(0)).numbers
    spreads = ((test - test.mean(axis=0)) ** 2).sum(axis=1)
    for prefix, kept in ("", [1, 1, 0]), ("own_", [0.5, 0, 0]):
        estimate = 1 + (test - 1) * kept
        errors = ((test - estimate) ** 2).sum(axis=1)
        expected = (
            (errors / spreads).mean(),
            errors.sum() / spreads.sum(),
            (estimate**2).mean() / 100,
        )
        names = "fvu", "pooled_fvu", "loss_recovered"
        assert [found[prefix + name] for name in names] == pytest.approx(expected, rel=1e-5)
    assert (found["own_unused"], found["own_non_zeros"]) == (0.5, 1)
    problem = dlbench.Problem(test, test, atoms=planted)
    found = measure(FeatureRecovery(sparsity=2), Oracle(), problem, TimedBench(0)).numbers
    assert found["matched_cosine"] == pytest.approx(0.8)


def test_a_learner_with_no_bias_is_given_centred_signals(rng):
    signals = 100 + rng.standard_normal((400, 1)) * np.eye(4)[rng.choice(4, 400)]
    problem = dlbench.Problem(signals[:300], signals[300:])
    learner = dlbench.make_learner("ak-svd", n_atoms=6, sparsity=1)
    found = measure(Reconstruction(sparsity=1, positive=False), learner, problem, TimedBench(0))
    assert found.numbers["fvu"] < 1e-4
    with pytest.raises(dlbench.NotApplicable, match="positive"):
        measure(Reconstruction(sparsity=1), learner, problem, TimedBench(0))


@pytest.mark.parametrize("mask", [False, True])
def test_the_default_learners_bias_is_not_moved_by_outliers(rng, mask):
    signals = np.arange(5) + rng.standard_normal((900, 5))
    signals[::50] += 1e4
    known = rng.random(signals.shape) < 0.5 if mask else None
    found = dlbench.learn(signals, n_atoms=8, sparsity=2, iterations=2, bias=True, mask=known)
    assert_allclose(found.decoder_bias, np.arange(5), atol=0.2)


def test_a_learner_is_told_its_budget(monkeypatch):
    now, seen = [0.0], []
    monkeypatch.setattr("dlbench.tasks.clock.perf_counter", lambda: now[0])

    class Scheduled(dlbench.Learner):
        name = "scheduled"

        def learn(self, signals, context):
            while True:
                now[0] += 1
                seen.append((context.budget, context.spent()))
                yield dlbench.Dense(np.eye(2))

    TimedBench(0, budget=8).learn(Scheduled(), np.eye(2, dtype="f"), share=0.5)
    assert seen[-5:] == [(4, 0.25), (4, 0.5), (4, 0.75), (4, 1), (4, 1.25)]


@pytest.mark.parametrize("name", ["sae-topk", "sae-batchtopk"])
def test_an_autoencoder_gives_what_sae_lens_itself_does(rng, monkeypatch, name):
    pytest.importorskip("sae_lens")
    import torch

    from dlbench_plugins.peers import sae_lens

    seen, convert = [], sae_lens._in_own_units
    monkeypatch.setattr(sae_lens, "_in_own_units", lambda *x: seen.append(x) or convert(*x))
    data = RareFeatures(24, 32, 2).signals(9000, 200, (), rng)
    train, test = (1e3 * x + 50 for x in (data.train, data.test))
    found = dlbench.learn(train, name, n_atoms=40, sparsity=3, iterations=100, rate=0.02)
    sae, centre, unit = seen[-1]
    with torch.no_grad():
        codes, before = sae.encode_with_hidden_pre(torch.tensor((test - centre) / unit))
        codes = before * (before > sae.topk_threshold) if found.threshold else codes
        expected = sae.decode(codes).numpy() * unit + centre
    assert_allclose(
        found.decode(found.encode(test, None if found.threshold else 3)), expected, atol=0.1
    )
    assert (data.planted @ found.atoms.T).max(axis=1).mean() > 0.9


def test_the_core_imports_neither_pytorch_nor_transformers():
    script = """
import sys, dlbench.harness.run, dlbench.plugin.registry
assert "activations" in dlbench.plugin.registry.installed().plugins
assert not {"torch", "transformers", "sae_lens"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def text(tmp_path, monkeypatch):
    """A text of our own, and an empty cache for its activations."""
    pytest.importorskip("transformers")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    lines = (
        f"On day {n} the café sold {n * n % 97} cakes, and then it closed.\n" for n in range(300)
    )
    (path := tmp_path / "text.txt").write_text("".join(lines), "utf-8")
    return str(path)


@pytest.mark.parametrize("model", [Activations.model, "distilbert/distilgpt2"])
def test_activations_and_losses_are_the_models_own(text, tmp_path, monkeypatch, model):
    import torch
    from transformers import AutoModelForCausalLM

    dataset = Activations(model, layer=2, text=text, context=16)
    found = dataset.stream(100, 45, (), np.random.default_rng(0))
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    tokens = torch.tensor(found.downstream.tokens)
    labels = tokens.index_fill(1, torch.tensor([1]), -100)  # only the first token predicts that one
    with torch.no_grad():
        output = network(tokens, labels=labels, output_hidden_states=True)
    assert_allclose(found.test, output.hidden_states[2][:, 1:].flatten(0, 1), atol=1e-3)
    assert found.downstream.loss(None) == pytest.approx(float(output.loss), rel=1e-3)
    assert found.downstream.loss(0 * found.test) > found.downstream.loss(None) + 1
    monkeypatch.setattr(Activations, "_compute", None)
    again = dataset.stream(100, 45, (), np.random.default_rng(0))
    assert len(again.train) == 100
    assert_array_equal(again.train, found.train)
    found.downstream.true[:] *= 1.1
    with pytest.raises(dlbench.InputError, match="no longer gives"):
        found.downstream.loss(None)


def test_a_model_that_predicts_nothing_has_activations_and_no_loss(text, rng):
    found = Activations("sentence-transformers/all-MiniLM-L6-v2", 6, text, 16).stream(
        50, 30, (), rng
    )
    assert found.train.shape == (50, 384) and found.downstream is None


def test_the_suite_runs_on_a_real_model(text, tmp_path, no_report):
    settings = {"activations.text": text, "activations.context": 32, "n_test": 124, "n_atoms": 64}
    settings |= {"iterations": 5, "sparsity": 4, "sae-batchtopk.rate": 0.01}
    table = dlbench.run(
        "activations", tmp_path / "out", tasks="reconstruction", settings=settings, device="cpu"
    )
    table = table.set_index("algorithm")
    assert (table["status"] == "ok").all() and table["loss_recovered"].between(0.5, 1.1).all()
    assert table.at["sae-topk", "own_fvu"] > table.at["sae-topk", "fvu"]
    assert json.loads(table.at["sae-topk", "tuned"]).keys() == {"rate", "dead_after"}


@pytest.mark.parametrize(
    ("setting", "offline", "message"),
    [
        ("model=EleutherAI/pythia-7x", False, "'EleutherAI/pythia-7x' cannot be loaded"),
        ("layer=7", False, "has layers 1 to 6"),
        ("layer=1", True, "Check its name and the network"),
    ],
)
def test_a_wrong_model_or_layer_and_no_network_are_named(
    text, tmp_path, monkeypatch, setting, offline, message
):
    if offline:
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    chosen = "--set", f"activations.{setting}", "--set", f"activations.text={text}"
    done = command("run", "activations", *chosen, "--out", tmp_path / "out")
    assert done.returncode == 1 and message in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr
