from __future__ import annotations

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

import click

TEMPLATES = Path(__file__).with_name("plugin_template")
FILES = {
    "pyproject.toml": "pyproject.toml",
    "module.py": "src/${module}/__init__.py",
    "test.py": "tests/test_${module}.py",
    "README.md": "README.md",
    "gitignore": ".gitignore",
    "asv.conf.json": "asv.conf.json",
    "package.py": "benchmarks/__init__.py",
    "benchmarks.py": "benchmarks/benchmarks.py",
}


@click.command("new-plugin")
@click.argument("name")
def new_plugin(name: str) -> None:
    """Write an installable package, in the folder NAME, with a working learner and its test."""
    from dlbench.plugin import registry

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > 40:
        raise click.BadParameter(
            "use up to 40 letters, digits and hyphens, starting with a letter, as in my-method.",
            param_hint="NAME",
        )
    if origin := registry.installed().origins.get(name):
        raise click.ClickException(f"The name {name!r} is already taken by a plugin in {origin}.")
    if Path(name).exists():
        raise click.ClickException(f"{name} already exists, and is left as it is.")
    # With the prefix, the package can hide no other, whatever the algorithm is called.
    words = re.split("[-_]", name)
    module = "dlbench_" + "_".join(words).lower()
    if find_spec(module):
        raise click.ClickException(f"A package named {module} is already installed.")
    values = {
        "name": name,
        "module": module,
        "cls": "".join(map(str.capitalize, words)) + "Learner",
    }
    for source, target in FILES.items():
        path = Path(name, Template(target).substitute(values))
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (TEMPLATES / f"{source}.in").read_text("utf-8")
        path.write_text(Template(text).substitute(values), "utf-8")
    click.echo(
        f"Wrote {name}/. Put your method in {name}/src/{module}/__init__.py, then:\n\n"
        f"  {shlex.quote(sys.executable)} -m pip install -e ./{name}\n"
        f"  dlbench check {name}\n  dlbench run --all"
    )
