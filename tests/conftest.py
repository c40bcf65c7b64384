import importlib
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from click.testing import CliRunner

from dlbench.cli import main
from dlbench.core import devices
from dlbench.plugin import registry
from dlbench_datasets.photos import Photos


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


GPUS = [
    pytest.param("gpu", marks=pytest.mark.gpu),
    pytest.param("emulated", marks=pytest.mark.emulated),
]


def _mover(request, monkeypatch):
    if request.param == "gpu" and devices.gpu_problem():
        (pytest.fail if request.config.option.markexpr == "gpu" else pytest.skip)("needs a GPU")
    if request.param == "emulated":
        needs = "needs the test-kernels extra"
        pytest.importorskip("greenlet", reason=needs)
        pytest.importorskip("cupy", reason=needs)
        importlib.import_module("emulator").install(monkeypatch)
    return lambda array: devices.to_device(
        np.asarray(array), "cpu" if request.param == "cpu" else "gpu"
    )


@pytest.fixture(params=["cpu", *GPUS])
def put(request, monkeypatch):
    """Moves an array to each device in turn."""
    return _mover(request, monkeypatch)


@pytest.fixture(params=GPUS)
def gpu(request, monkeypatch):
    """Moves an array to the GPU, real or emulated."""
    return _mover(request, monkeypatch)


@pytest.fixture(scope="session")
def patches():
    """Float64 training and held-out patches of photographs."""
    return Photos().signals(4096, 1024, (8, 8), np.random.default_rng(0))


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes seconds, and most tests of the harness do not look at it."""
    monkeypatch.setattr("dlbench.report.write_report", lambda *_: None)


TINY_SUITE = """
seeds = [0]
[[experiment]]
task = "representation"
dataset = "planted"
algorithms = ["ak-svd"]
settings = { n_train = 300, n_test = 100, sparsity = 2 }
data = { n_features = 12, n_atoms = 16, sparsity = 2 }
shared = { n_atoms = 16, iterations = 3 }
"""


@pytest.fixture
def tiny_suite(tmp_path):
    path = tmp_path / "tiny.toml"
    path.write_text(TINY_SUITE)
    return path


LEARNER = """
import os, time
from dataclasses import dataclass
import numpy as np
import dlbench
{header}

@dataclass(frozen=True)
class Method(dlbench.Learner):
    name = {name!r}
    n_atoms: int = 16

    def learn(self, signals, context):
        atoms = dlbench.Dense.from_samples(signals, self.n_atoms, context.rng).atoms
{body}

@dlbench.hookimpl
def dlbench_learners():
    return [Method]
"""


def learner_source(name, body="yield dlbench.Dense(atoms)", header=""):
    body = textwrap.indent(textwrap.dedent(body), " " * 8)
    return LEARNER.format(name=name, body=body, header=textwrap.dedent(header))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with one entry point, as pip would, and returns its folder."""
    site, modules = tmp_path / "site", []
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    def forget():
        importlib.invalidate_caches()
        registry.installed.cache_clear()
        registry._entry_points.cache_clear()

    def add(module, source):
        (site / module).mkdir()
        (site / module / "__init__.py").write_text(source)
        info = site / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[dlbench]\n{module} = {module}\n")
        modules.append(module)
        forget()
        return site / module

    yield add
    for name in [name for name in sys.modules if name.partition(".")[0] in modules]:
        del sys.modules[name]
    forget()


def invoke(*arguments):
    """The command line, in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def command(*arguments, **options):
    """The command line, in a process of its own."""
    line = [sys.executable, "-m", "dlbench", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, **options)
