"""The errors that dlbench raises on purpose. The command line shows them without a traceback."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from dlbench.kernels.errors import InputError as InputError
from dlbench.kernels.errors import Unavailable as Unavailable


class NotApplicable(InputError):
    """The algorithm makes no sense for this data or task. The harness skips the case."""


class BadOutput(InputError):
    """A plugin returned something that cannot be scored."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    known = sorted(known)
    nearest = get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(known) or 'none'}.")


def describe(error: BaseException) -> str:
    """Return an exception as text for a result's reason, with its type unless it is dlbench's."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
