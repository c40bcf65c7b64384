"""What a plugin says of itself, as plain data that a run can keep for its report."""

from __future__ import annotations

import msgspec

from . import docstrings, parameters
from .interfaces import Plugin


class Description(msgspec.Struct, frozen=True):
    text: str = ""
    """The plugin's docstring."""
    reference: str = ""
    parameters: dict[str, str] = {}
    """What each parameter means. That is empty where the plugin does not say."""
    untrained: bool = False

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(part.split()) for part in self.text.split("\n\n") if part.strip()]

    @property
    def summary(self) -> str:
        return "".join(self.paragraphs[:1])


def description_of(cls: type[Plugin]) -> Description:
    meanings = docstrings.of_attributes(cls)
    return Description(
        docstrings.description(cls),
        str(cls.reference),
        {name: " ".join(meanings.get(name, "").split()) for name in parameters.names(cls)},
        bool(getattr(cls, "untrained", False)),
    )
