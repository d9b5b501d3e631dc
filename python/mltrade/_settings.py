"""From Python's arguments to the library's settings."""

import datetime
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from . import _core

PathLike: TypeAlias = str | os.PathLike[str]
Options: TypeAlias = Mapping[str, object] | PathLike
"""Keys of `mltrade options`, dotted or nested, or a YAML file of them."""
Symbols: TypeAlias = str | Sequence[str]
Settings: TypeAlias = list[tuple[str, str | list[str]]]


def text_of(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, datetime.datetime) and value.tzinfo is None:
        return f"{value.isoformat()}Z"
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value)


def _flattened(options: Mapping[str, object], section: str = "") -> Iterator[tuple[str, object]]:
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{section}{key}.")
        else:
            yield f"{section}{key}", value


def settings_of(options: Options | None, named: Mapping[str, object] | None = None) -> Settings:
    """`named` beats `options`. A value of None leaves its key as it is."""
    settings: Settings = []
    if isinstance(options, str | os.PathLike):
        settings, options = _core.read_config(Path(options)), None
    for key, value in [*_flattened(options or {}), *_flattened(named or {})]:
        if isinstance(value, Iterable) and not isinstance(value, str):
            settings.append((key, [text_of(item) for item in value]))
        elif value is not None:
            settings.append((key, text_of(value)))
    return settings


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
