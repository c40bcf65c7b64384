"""PyTorch tensors go in and come out, on either device."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dlbench
import reference
from dlbench.core import devices

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def tensor(request):
    if request.param == "cuda" and (devices.gpu_problem() or not torch.cuda.is_available()):
        pytest.skip("needs a GPU")
    return lambda array: torch.tensor(array, device=request.param)


def assert_alike(found, model):
    assert isinstance(found, torch.Tensor) and found.device == model.device


def test_codes_are_tensors_and_decode_to_one(tensor, rng):
    signals, atoms = rng.standard_normal((7, 30)).T, rng.standard_normal((12, 7))
    given = tensor(signals.T).T.requires_grad_()
    codes = dlbench.encode(signals=given, dictionary=torch.nn.Parameter(tensor(atoms)), sparsity=3)
    expected = np.array([reference.omp(signal, atoms, 3) for signal in signals])
    assert_allclose(np.asarray(codes), expected, atol=1e-9)
    decoded = dlbench.Dense(tensor(atoms)).decode(codes)
    assert_allclose(decoded.cpu(), expected @ atoms, atol=1e-9)
    for found in (codes.indices, codes.values, codes.counts, decoded):
        assert_alike(found, given)
    assert isinstance(dlbench.encode(signals, tensor(atoms), 3).values, np.ndarray)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16])
def test_half_precision_is_coded_in_float32(tensor, rng, kind):
    signals = tensor(rng.standard_normal((9, 5))).to(kind)
    codes = dlbench.encode(signals, np.eye(5), 5)
    assert codes.values.dtype == torch.float32
    assert_allclose(np.asarray(codes), signals.float().cpu(), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("mini-batch", {"n_atoms": 9, "iterations": 2}), ("p-sbo", {"n_bases": 6})],
)
def test_a_learned_dictionary_shows_tensors_and_saves_as_itself(
    tensor, rng, tmp_path, name, settings
):
    signals = rng.laplace(size=(200, 6))
    given = tensor(signals)
    found = dlbench.learn(given, name, sparsity=2, **settings)
    expected = dlbench.learn(signals, name, sparsity=2, **settings)
    assert_alike(getattr(found, "bases", found.atoms), given)
    assert (found.shape, found.n_parameters) == (expected.shape, expected.n_parameters)
    errors = (
        reference.rmse(
            signals, np.asarray(dlbench.encode(y, d, 2)) @ dlbench.primitives.to_host(d.atoms)
        )
        for y, d in [(given, found), (signals, expected)]
    )
    assert next(errors) == pytest.approx(next(errors), rel=0.02)
    assert_alike(found.decode(found.encode(given, 2)), given)
    found.save(tmp_path / "found.npz")
    loaded = dlbench.load_dictionary(tmp_path / "found.npz")
    assert type(loaded) is type(expected)
    assert_allclose(loaded.atoms, found.atoms.cpu())
    assert_alike(dlbench.learn(given, name, init=found, sparsity=2, **settings).atoms, given)


def test_images_come_back_as_tensors(tensor, rng):
    image, atoms = rng.standard_normal((12, 12)), rng.standard_normal((20, 9))
    found = dlbench.denoise(tensor(image), 0.5, dictionary=tensor(atoms))
    assert_alike(found, tensor(image))
    assert_allclose(found.cpu(), dlbench.denoise(image, 0.5, dictionary=atoms), atol=1e-8)


def test_masks_and_inpainting_take_tensors(rng):
    image, known = rng.standard_normal((20, 20)), rng.uniform(size=(20, 20)) > 0.2
    found = dlbench.inpaint(torch.tensor(image), torch.tensor(known))
    assert torch.equal(found, torch.tensor(dlbench.inpaint(image, known)))


@pytest.mark.parametrize("bad", [torch.eye(3).to_sparse(), torch.eye(3, device="meta")])
def test_other_tensors_are_refused_by_name(bad):
    with pytest.raises(dlbench.InputError, match="must be dense, and on the CPU or a CUDA"):
        dlbench.encode(bad, np.eye(3), 1)
