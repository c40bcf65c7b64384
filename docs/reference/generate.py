"""Write the two pages of the reference from the docstrings: python docs/reference/generate.py"""

import ast
import dataclasses
import inspect
import re
import sys
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import dlbench
from dlbench.core import docstrings, parameters
from dlbench.core.layout import Layout
from dlbench.plugin import registry

NOTE = "<!-- Written by generate.py from the docstrings. Edit those, and run it again. -->"
MODULES = ("steps", "primitives", "patches", "sklearn", "simd")


@cache
def statements(module):
    path = Path(import_module(module).__file__)
    stub = path.with_suffix(".pyi")
    return ast.parse((stub if stub.exists() else path).read_text("utf-8")).body


def definition(module, name):
    """The module that defines a public name, and the statement there that does."""
    for node in statements(module):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            home = "." * node.level + (node.module or "")
            return definition(resolve_name(home, sys.modules[module].__package__), name)
        if getattr(node, "name", None) == name:
            return module, node
    return module, None


def prose(text):
    """A docstring as Markdown. Its section of arguments becomes a list."""
    body, _, arguments = (text or "").partition("Args:\n")
    entries = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.M)
    listed = "\n".join(f"- `{name}`: {' '.join(words.split())}" for name, words in entries)
    return "\n\n".join(filter(None, [body.strip(), listed]))


def table(header, rows):
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    lines = [header, ["---"] * len(header), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def signature(node):
    """The function's arguments as they are written, without their types."""
    arguments = ast.parse(ast.unparse(node)).body[0].args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return re.sub(r"^(self|cls)(, )?", "", ast.unparse(arguments))


def class_parts(cls, node):
    bases = [base.__name__ for base in cls.__bases__ if base.__name__ in dir(dlbench)]
    meanings = docstrings.below_assignments(node.body)
    defaults = {
        x.target.id: ast.unparse(x.value)
        for x in node.body
        if isinstance(x, ast.AnnAssign) and x.value
    }
    rows = []
    for name, text in meanings.items():
        default = defaults.get(name, "")
        shown = f"`{default}`" if default and not default.startswith(("field(", "_")) else ""
        rows.append([f"`{name}`", shown, text])
    parts = [f"A subclass of `{bases[0]}`." if bases else "", prose(ast.get_docstring(node))]
    parts.append(table(["attribute", "default", "meaning"], rows))
    for method in node.body:
        if not isinstance(method, ast.FunctionDef):
            continue
        if method.name == "__init__":
            parts.insert(0, f"`{cls.__name__}({signature(method)})`")
        elif not method.name.startswith("_") and (text := ast.get_docstring(method)):
            is_property = "property" in map(ast.unparse, method.decorator_list)
            call = "" if is_property else f"({signature(method)})"
            parts.append(f"**`{method.name}{call}`**: {prose(text)}")
    return parts


def entry(module, name):
    home, node = definition(module, name)
    if isinstance(node, ast.ClassDef):
        parts = class_parts(getattr(import_module(home), name), node)
    elif node:
        parts = [f"`{name}({signature(node)})`", prose(ast.get_docstring(node))]
    else:
        parts = [docstrings.below_assignments(statements(home)).get(name, "")]
    return [f"### `{name}`", *parts]


def python_page():
    parts = ["# The Python interface", NOTE, "## `dlbench`", "Signals and atoms are rows."]
    names = [name for name in dlbench.__all__ if name not in MODULES]
    for name in sorted(names, key=lambda name: (name[0].isupper(), name)):
        parts += entry("dlbench", name)
    for module in (import_module(f"dlbench.{name}") for name in MODULES):
        parts += [f"## `{module.__name__}`", inspect.getdoc(module)]
        parts += [part for name in module.__all__ for part in entry(module.__name__, name)]
    return parts


def plugin_entry(cls):
    meanings = docstrings.of_attributes(cls) if dataclasses.is_dataclass(cls) else {}
    rows = [
        [
            f"`{name}`",
            f"`{parameters.show({name: value}).partition('=')[2]}`",
            meanings.get(name, ""),
        ]
        for name, value in parameters.defaults(cls).items()
    ]
    # Formulas hold characters that Markdown would act on.
    text = re.sub(r"([<*]|(?<=\W)_)", r"\\\1", docstrings.description(cls))
    parts = [f"### `{cls.name}`", text, f"Source: {cls.reference}." if cls.reference else ""]
    parts.append(table(["parameter", "default", "meaning"], rows))
    if issubclass(cls, dlbench.Task):
        layout = Layout.of(cls)
        own = [[f"`{x.name}`", x.meaning] for x in cls.measures or layout.measures[:1]]
        parts += [table(["measure", "meaning"], own), f"It ranks by `{layout.ranks_by}`."]
    return parts


def plugins_page():
    parts = ["# The built-in plugins", NOTE, "`dlbench list NAME` prints the same for any plugin."]
    for kind in registry.HOOKS.values():
        parts.append(f"## {kind.__name__}s")
        for _, cls in sorted(registry.built_in().all(kind).items()):
            parts += plugin_entry(cls)
    return parts


def pages():
    found = {"python.md": python_page(), "built-in.md": plugins_page()}
    return {name: "\n\n".join(filter(None, parts)) + "\n" for name, parts in found.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
