"""Reading what a class says of itself and of its attributes, for `dlbench list` and the docs."""

from __future__ import annotations

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


def description(cls: type) -> str:
    """The class's own docstring. Empty if it has none but the one that `dataclass` makes up."""
    text = inspect.cleandoc(cls.__doc__ or "")
    return "" if text.startswith(f"{cls.__name__}(") else text


def summary(cls: type) -> str:
    """The first paragraph of the class's docstring, as one line."""
    return " ".join(description(cls).partition("\n\n")[0].split())


def below_assignments(statements: list[ast.stmt]) -> dict[str, str]:
    """For each name that is assigned in these statements, the string that stands below it."""
    found = {}
    for statement, following in pairwise(statements):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]),
                ast.Expr(value=ast.Constant(value=str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


def of_attributes(cls: type) -> dict[str, str]:
    """What each documented attribute or parameter means, including those that are inherited."""
    found: dict[str, str] = {}
    for owner in reversed(cls.__mro__):
        found |= _of_own_attributes(owner)
    return found


@cache
def _of_own_attributes(cls: type) -> dict[str, str]:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except (OSError, TypeError, SyntaxError):  # it is built in, or was typed at a prompt
        return {}
    return below_assignments(getattr(definition, "body", []))
