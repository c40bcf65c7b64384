"""`dlbench.load_dictionary`: a saved dictionary, as an instance of the class that saved it."""

from __future__ import annotations

import os
from pathlib import Path

from dlbench.core import archive
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import InputError
from dlbench.core.rebuilding import UnknownStructure, rebuild
from dlbench.core.structures import Dense
from dlbench.plugin import registry


def load_dictionary(path: str | os.PathLike[str], *, atoms_only: bool = False) -> Dictionary:
    """Read a dictionary that `save` wrote. The file is never unpickled.

    Args:
        path: The .npz file.
        atoms_only: Return just the atoms and any bias, as a `Dense`. This works where the class
            that saved the file is not installed.
    """
    try:
        arrays = archive.read(Path(path))
        try:
            dictionary = rebuild(arrays, atoms_only)
        except UnknownStructure:
            registry.installed()  # importing the installed plugins registers their structures
            dictionary = rebuild(arrays)
        dictionary.validate()
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive, or a plugin's class, can raise anything
        raise InputError(f"Cannot read {path} as a dlbench dictionary: {error}") from None
    return Dense(dictionary.atoms, dictionary.decoder_bias) if atoms_only else dictionary
