"""Any coder can be given to `encode`, a learner or a task, and a dictionary is saved as itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench import Dense, InputError


class PlainOmp(dlbench.Coder):
    name, dtypes = "plain-omp", ("float64",)

    def encode(self, signals, atoms, sparsity, context):
        assert signals.dtype == atoms.dtype == np.float64 and not signals.flags.writeable
        assert_allclose(np.linalg.norm(atoms, axis=1), 1)
        return np.array([reference.omp(signal, atoms, sparsity) for signal in signals])


def test_another_coder_gets_unit_atoms_in_its_own_precision(rng, dtype):
    signals = rng.standard_normal((30, 8)).astype(dtype)
    atoms = (rng.standard_normal((20, 8)) * rng.uniform(0.1, 10, (20, 1))).astype(dtype)
    codes = dlbench.encode(signals, atoms, 3, coder=PlainOmp)
    assert codes.values.dtype == dtype
    assert_allclose(codes, dlbench.encode(signals, atoms, 3), atol=1e-4)
    assert dlbench.encode(signals[:0], atoms, 3, coder=PlainOmp).shape == (0, 20)


@pytest.mark.parametrize("name", ["ak-svd", "k-svd", "pak-svd", "uonb", "mini-batch"])
def test_omp_written_in_numpy_learns_what_the_built_in_one_does(rng, name):
    signals, sizes = rng.standard_normal((60, 8)), {"n_atoms": 16, "sparsity": 2, "iterations": 2}
    ours, theirs = (dlbench.learn(signals, name, coder=x, **sizes) for x in ("omp", PlainOmp()))
    errors = [reference.rmse(signals, x.decode(x.encode(signals, 2))) for x in (ours, theirs)]
    assert errors[0] == pytest.approx(errors[1], rel=0.02)


def test_a_named_coder_replaces_a_dictionarys_own(rng):
    union = dlbench.UnionOfBases(np.linalg.qr(rng.standard_normal((3, 6, 6)))[0])
    signals = rng.standard_normal((20, 6))
    assert_allclose(
        dlbench.encode(signals, union, 2, coder="omp"), dlbench.encode(signals, union.atoms, 2)
    )


def returning(codes):
    return type("Bad", (dlbench.Coder,), {"name": "bad", "encode": lambda *_: codes})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"coder": "opm"}, "Did you mean 'omp'"),
        ({"coder": "ak-svd"}, "Unknown coder"),
        ({"coder": 3}, "Expected a Coder"),
        ({"coder": PlainOmp, "tolerance": 0.1}, "plain-omp cannot be given tolerance="),
        ({"coder": returning(np.ones((4, 4)))}, "bad failed: a code has 4 non-zeros"),
        ({"coder": returning(dlbench.Codes(np.full((4, 1), 9), np.ones((4, 1)), 4))}, "outside"),
    ],
)
def test_a_coder_that_does_not_fit_is_refused_by_name(options, words):
    with pytest.raises(InputError, match=words):
        dlbench.encode(np.eye(4), np.eye(4), 2, **options)
    with pytest.raises(InputError, match=words):
        dlbench.learn(np.eye(4), "ak-svd", n_atoms=4, sparsity=2, **options)


def test_a_task_that_its_coder_cannot_do_is_skipped(tmp_path, no_report):
    options = {"algorithms": "dct", "tasks": "image-denoising", "settings": {"coder": PlainOmp}}
    row = dlbench.run("quick", tmp_path, **options).iloc[0]
    assert row["status"] == "skipped" and "tolerance" in row["reason"]


def test_a_bias_is_taken_off_before_coding_and_survives_saving(rng, tmp_path):
    atoms, bias, signals = (
        rng.standard_normal((12, 4)),
        rng.normal(50, 1, 4),
        rng.normal(50, 1, (9, 4)),
    )

    class Unnamed(dlbench.Separable):
        decoder_bias = bias

    for original in (Dense(atoms, bias), Unnamed(atoms[:3, :2], atoms[3:7, :2])):
        original.save(tmp_path / "d.npz")
        loaded = dlbench.load_dictionary(tmp_path / "d.npz")
        codes = np.array([reference.omp(y - bias, original.atoms, 2) for y in signals])
        for coder in (None, "omp", PlainOmp):
            found = loaded.decode(dlbench.encode(signals, loaded, 2, coder=coder))
            assert_allclose(found, codes @ original.atoms + bias)
    with pytest.raises(InputError, match="decoder_bias must have shape"):
        dlbench.encode(signals, Dense(atoms, bias[:3]), 2)


def test_a_composite_has_the_bias_of_a_half(rng):
    signals, plain = rng.normal(50, 1, (9, 4)), Dense(np.eye(4))
    both = dlbench.Composite(plain, Dense(np.eye(4), np.full(4, 50.0)))
    assert reference.rmse(signals, both.decode(dlbench.encode(signals, both, 2))) < 1


def test_sukro_keeps_its_terms(patches, tmp_path):
    original = dlbench.learn(patches.train, "sukro", iterations=2)
    original.save(tmp_path / "d.npz")
    loaded = dlbench.load_dictionary(tmp_path / "d.npz")
    assert loaded.n_parameters == original.n_parameters == len(loaded.lefts) * 2 * 16 * 8
    assert_allclose(loaded.atoms, reference.unit(sum(map(np.kron, loaded.lefts, loaded.rights))))
    assert_array_equal(loaded.atoms, original.atoms)


class Tagged(Dense):
    structure = "tagged"

    def __init__(self, atoms, tag="x", count=3):
        super().__init__(atoms)
        self.tag, self.count = tag, count

    def to_arrays(self):
        return {"atoms": self.atoms, "tag": self.tag, "count": self.count}


def test_a_structure_keeps_text_and_numbers_also_as_half_of_a_composite(tmp_path):
    dlbench.Composite(Tagged(np.eye(3), "left", 7), Dense(np.eye(3))).save(tmp_path / "d.npz")
    half = dlbench.load_dictionary(tmp_path / "d.npz").external
    assert (type(half), half.tag, half.count) == (Tagged, "left", 7)
    assert dlbench.load_dictionary(tmp_path / "d.npz", atoms_only=True).shape == (6, 3)


def test_what_cannot_be_saved_whole_is_refused(tmp_path):
    class Nameless(Dense):
        def to_arrays(self):
            return {"atoms": self.atoms, "more": 1}

    for dictionary, words in [
        (Tagged(np.eye(3), {}), "nothing is pickled"),
        (Nameless(np.eye(3)), "needs a name"),
    ]:
        with pytest.raises(InputError, match=words):
            dictionary.save(tmp_path / "d.npz")
    assert not list(tmp_path.iterdir())
