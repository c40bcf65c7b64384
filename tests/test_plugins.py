"""Writing a plugin: the checks, the guide's examples, and mistakes in registering."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dlbench
from conftest import command, learner_source
from dlbench import InputError
from dlbench.core.interfaces import Algorithm
from dlbench.plugin import conformance, registry, unpackaged

GUIDE = Path(__file__).parents[1] / "docs" / "plugins.md"
EXAMPLES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", GUIDE.read_text(), re.S))


@pytest.mark.parametrize(
    "name", [*registry.built_in().all(Algorithm), "photos", "planted", "gaussian"]
)
def test_every_built_in_passes(name):
    cls = registry.built_in().plugins[name]
    if cls.unavailable() or getattr(cls, "devices", ["cpu"])[0] != "cpu":
        pytest.skip("an optional peer that cannot run here")
    found = list(conformance.findings(name))
    assert len(found) >= 2 and [str(finding) for finding in found if finding.problem] == []


GREEDY = """
class Greedy(dlbench.Dense):
    def encode(self, signals, sparsity, tolerance=None):
        return super().encode(signals, sparsity + 1)
"""
FAULTY = {
    "shapes": "yield dlbench.Dense(atoms.T)",
    "unit atoms": "yield dlbench.Dense(2 * atoms)",
    "sparsity": "yield Greedy(atoms)",
    "seeding": "yield dlbench.Dense.from_samples(signals, 16, np.random.default_rng())",
    "untouched input": "signals *= 2; yield dlbench.Dense(atoms)",
    "precision": "yield dlbench.Dense(atoms.astype(float))",
    "degenerate data": "rows = signals[:16].T\n"
    "yield dlbench.Dense((rows / np.linalg.norm(rows, axis=0)).T)",
}


@pytest.mark.parametrize("fault", FAULTY)
def test_each_check_catches_its_fault_and_gives_the_remedy(tmp_path, fault):
    (tmp_path / "method.py").write_text(learner_source("faulty", FAULTY[fault], GREEDY))
    (cls,) = unpackaged.admit(tmp_path / "method.py", registry.Registry())
    failed = [finding.check for finding in conformance.findings(cls) if finding.problem]
    assert failed[0] == fault and set(failed) <= {fault, "degenerate data"}
    with pytest.raises(AssertionError, match=re.escape(conformance.REMEDIES[fault])):
        dlbench.check(cls)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'mine'", "'ak-svd'", "already taken by a plugin in dlbench"),
        ("dlbench_learners", "dlbench_learner", "Did you mean 'dlbench_learners'"),
        ("dlbench_learners", "dlbench_datasets", "subclasses of dlbench.Dataset"),
        ("@dlbench.hookimpl", "", "lacks the decorator"),
        ("[Method]", "Method", "must return a list"),
        ("@dataclass(frozen=True)", "", "@dataclass"),
        ("name = 'mine'", "", "needs a name"),
        ("def learn(", "def fit(", "must implement learn"),
        ("int = 16", "int", "needs a default"),
        ("import os, time", "import os, tmie", "line 2 failed to load"),
    ],
)
def test_mistakes_in_registering_are_explained(tmp_path, old, new, message):
    (tmp_path / "method.py").write_text(learner_source("mine").replace(old, new))
    with pytest.raises(InputError, match=message):
        unpackaged.admit(tmp_path / "method.py", registry.built_in().copy())


def test_a_new_plugin_passes_its_own_test(tmp_path, monkeypatch):
    assert command("new-plugin", "my-method", cwd=tmp_path).returncode == 0
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "my-method" / "src"))
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path / "my-method", check=True)
    for name, message in (("my-method", "exists"), ("sbo", "taken"), ("../x", "letters")):
        assert message in command("new-plugin", name, cwd=tmp_path).stderr


def test_the_guides_examples_pass_the_checks_and_run(tmp_path, no_report):
    for name, source in EXAMPLES.items():
        (tmp_path / name).write_text(source)
    files = [tmp_path / name for name in EXAMPLES]
    done = command("check", *files)
    assert done.returncode == 0, done.stdout + done.stderr
    (tmp_path / "suite.toml").write_text("""
seeds = [0]
[[experiment]]
task = "representation"
dataset = "chirps"
algorithms = []
settings = { n_train = 500, n_test = 100 }
shared = { n_atoms = 32, iterations = 2 }
[[experiment]]
task = "coding"
algorithms = []
settings = { n_signals = 200 }
[[experiment]]
task = "image-denoising"
algorithms = []
settings = { crop = 32, n_images = 1, n_external = 300 }
shared = { n_atoms = 32, iterations = 2 }
""")
    table = dlbench.run(tmp_path / "suite.toml", tmp_path / "out", plugins=files)
    assert (table["status"] == "ok").all() and (table["worst_error"] > table["rmse"]).all()
    assert set(table["algorithm"]) == {"mod", "k-means", "thresholding", "blur"}


NOTEBOOK = """
import dlbench, dlbench.report, sys
dlbench.report.write_report = lambda *_: None

def cell(scale):
    exec(f'''
def helper(rows):
    return rows * {scale}

class Mine(dlbench.Learner):
    name = "mine"
    def learn(self, signals, context):
        yield dlbench.Dense(helper(signals[:20]))
''', globals())
    seen = []
    table = dlbench.run(sys.argv[1], sys.argv[2], plugins=Mine, progress=seen.append)
    assert list(table["algorithm"]) == ["ak-svd", "mine"] and set(table["status"]) == {"ok"}
    print(seen[-1].reused)

for scale in (1, 1, 2):
    cell(scale)
"""


def test_a_class_with_no_file_runs_and_is_never_reused(tiny_suite, tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-c", NOTEBOOK, tiny_suite, tmp_path], text=True
    )
    assert output.split() == ["0", "1", "1"]


def test_a_single_file_is_rerun_once_the_helper_beside_it_changes(tiny_suite, tmp_path, no_report):
    (tmp_path / "random.py").write_text(learner_source("mine", header="import my_helper"))
    reused = []
    for value in (1, 1, 2):
        (tmp_path / "my_helper.py").write_text(f"X = {value}")
        seen = []
        table = dlbench.run(
            tiny_suite, tmp_path / "out", plugins=tmp_path / "random.py", progress=seen.append
        )
        assert list(table["status"]) == ["ok", "ok"]
        reused.append(seen[-1].reused)
    assert reused == [0, 2, 1]


def test_a_budget_lets_iterating_learners_run_on_and_says_so(tiny_suite, tmp_path, no_report):
    table = dlbench.run(tiny_suite, tmp_path, algorithms=["ak-svd", "dct"], budget="200ms")
    assert list(table["stopped_by_budget"]) == [True, False] and set(table["budget"]) == {0.2}
    assert table.at[0, "iterations_run"] != 3


def test_a_missing_peer_is_a_skipped_row_with_the_install_command(tiny_suite, tmp_path, no_report):
    class Absent(dlbench.Learner):
        name, requires = "absent", {"no_such_module": "some-package"}

        def learn(self, signals, context):
            yield dlbench.Dense(np.eye(12))

    row = dlbench.run(tiny_suite, tmp_path, algorithms=Absent).iloc[0]
    assert (row["status"], row["reason"]) == ("skipped", "not installed: pip install some-package")


LATE = """
calls.append(1)
if len(calls) == 2:  # the first timed call, after the warm-up
    numba.njit(lambda: 0)()
yield dlbench.Dense(atoms[: 4 + len(calls)])
"""


def test_a_case_runs_again_if_numba_compiled_on_the_clock(tiny_suite, tmp_path, no_report):
    sources = {"late": LATE, "early": LATE.replace("== 2", "== 1")}
    for name, body in sources.items():
        source = learner_source(name, body, "import numba\ncalls = []")
        (tmp_path / f"{name}.py").write_text(source)
    files = [tmp_path / f"{name}.py" for name in sources]
    table = dlbench.run(tiny_suite, tmp_path / "out", algorithms=list(sources), plugins=files)
    assert list(table["n_atoms"] - 4) == [3, 2]  # which call gave the result
