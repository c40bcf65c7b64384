"""A plugin's parameters are its dataclass fields. Here they are read, checked and shown."""

from __future__ import annotations

import copyreg
import dataclasses
import math
import typing
from collections.abc import Mapping
from functools import cache, partial
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np

from .coders import Coder
from .errors import InputError, unknown
from .interfaces import Plugin

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
"""A parameter that is a whole number, one or more."""

Share: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=1)]
"""A parameter above zero and at most one."""

Amount: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]
"""A parameter that is zero or more."""

# A class from a notebook goes to a worker with its annotations, which msgspec cannot pickle.
copyreg.pickle(msgspec.Meta, lambda meta: (partial(msgspec.Meta, **dict(meta.__rich_repr__())), ()))


def names(plugin: Any) -> list[str]:
    """The parameters of a plugin or of its class."""
    return _names(plugin if isinstance(plugin, type) else type(plugin))


@cache
def _names(cls: type) -> list[str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [field.name for field in fields if field.init]


def values(plugin: object) -> dict[str, Any]:
    """Every parameter of a configured plugin, as plain data."""
    return plain({name: getattr(plugin, name) for name in names(plugin)})


def defaults(cls: Any) -> dict[str, Any]:
    """Every parameter's default, read without making an instance of the plugin."""
    fields = [cls.__dataclass_fields__[name] for name in names(cls)]
    return {
        f.name: plain(f.default_factory() if f.default is dataclasses.MISSING else f.default)
        for f in fields
    }


def plain(value: Any) -> Any:
    """`value` as JSON would hold it. A plugin, such as a learner's coder, becomes its `label`."""
    if isinstance(value, dict):
        value = {name: _label_if_plugin(member) for name, member in value.items()}

    def fallback(other: Any) -> Any:
        return other.tolist() if isinstance(other, np.generic | np.ndarray) else repr(other)

    return msgspec.to_builtins(value, enc_hook=fallback)


def _label_if_plugin(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, Plugin):
        return value.name
    return label(value) if isinstance(value, Plugin) else value


def label(plugin: Plugin) -> str:
    """The plugin's name, with the parameters that differ from its defaults: `beam(width=4)`."""
    usual = defaults(type(plugin))
    changed = {name: value for name, value in values(plugin).items() if value != usual[name]}
    return f"{plugin.name}({show(changed)})" if changed else plugin.name


def takes_coder(cls: type, name: str) -> bool:
    """Whether a parameter's type is `CoderChoice`, or that or None."""
    return Coder in typing.get_args(annotations_of(cls)[name])


@cache
def annotations_of(cls: type) -> dict[str, Any]:
    """The type of each attribute, resolved once and then remembered."""
    return typing.get_type_hints(cls, include_extras=True)


def configure[T](cls: type[T], settings: Mapping[str, Any]) -> T:
    """An instance with these parameters, each checked against its type. Text is converted."""
    owner, checked = getattr(cls, "name", cls.__name__), {}
    for name, value in settings.items():
        if name not in names(cls):
            raise unknown(f"parameter of {owner}", name, names(cls))
        if takes_coder(cls, name):  # it is checked where its name is looked up
            checked[name] = value
            continue
        given = value.item() if isinstance(value, np.generic) else value
        try:
            checked[name] = msgspec.convert(given, annotations_of(cls)[name], strict=False)  # type: ignore[arg-type]
        except msgspec.ValidationError as error:
            raise InputError(f"{owner}: {name}={given!r} is not valid. {error}.") from None
        if isinstance(checked[name], float) and not math.isfinite(checked[name]):
            raise InputError(f"{owner}: {name} must be finite, not {given!r}.")
    try:
        return cls(**checked)
    except TypeError as error:
        raise InputError(f"{owner}: {error}") from None


def accepted(cls: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings` that `cls` has a parameter for."""
    return {name: value for name, value in settings.items() if name in names(cls)}


def show(settings: Mapping[str, Any]) -> str:
    """Parameters as they are typed: `n_atoms=256 sparsity=8`."""

    def text(value: Any) -> str:
        if isinstance(value, str):
            return value
        return f"{value:g}" if isinstance(value, float) else msgspec.json.encode(value).decode()

    return " ".join(f"{name}={text(value)}" for name, value in settings.items())
