"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import dlbench

ROOT = Path(__file__).parents[1]
FOLDERS = [
    "cli",
    "history",
    "harness",
    "report",
    "store",
    "tasks",
    "api",
    "plugin",
    "data",
    "core",
    "kernels",
]


def imports(folder):
    """For each import in a package: the importing module's name and the imported one, in parts."""
    for path in folder.rglob("*.py"):
        own = path.relative_to(folder.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((own, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), ".".join(own[:-1]))
                yield from ((own, [*module.split("."), alias.name]) for alias in node.names)


def is_public(name):
    return name[1:] == [] or name[1] in dir(dlbench)


def test_a_folder_imports_only_from_itself_and_from_those_below_it():
    for own, name in imports(ROOT / "dlbench"):
        assert name[0] not in ("dlbench_plugins", "dlbench_datasets"), own
        if name[0] != "dlbench" or len(own) == 2 or name[1:] == ["__version__"]:
            continue
        if own[1] == "history":  # asv runs it against other commits
            assert is_public(name) or name[1] == "history", (own, name)
        else:
            assert name[1] in FOLDERS[FOLDERS.index(own[1]) :], (own, name)


def test_only_public_modules_lie_loose():
    loose = {path.stem for path in (ROOT / "dlbench").glob("[!_]*.py")}
    assert loose <= set(dir(dlbench))


def test_plugins_import_only_the_public_interface_and_their_own_family():
    for folder in ("plugins/dlbench_plugins", "datasets/dlbench_datasets"):
        for own, name in imports(ROOT / folder):
            assert name[0] != "dlbench" or is_public(name), (own, name)
            assert name[0] != "dlbench_plugins" or name[1] == own[1], (own, name)
