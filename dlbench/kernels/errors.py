"""The two errors that even the kernels may raise. `dlbench.core.errors` has the others."""


class InputError(ValueError):
    """An argument, setting or file is wrong. The message says which, and why."""


class Unavailable(InputError):
    """A package, device or data set is missing. The message gives the remedy."""
