"""Adds the descriptions of the shared options to what `help()` shows for a class or function."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

from unity_gym._options import DecodingKeywords, EnvKeywords, PlayerKeywords

_T = TypeVar("_T")

OPTION_GROUPS = {"Player": PlayerKeywords, "Decoding": DecodingKeywords, "Env": EnvKeywords}


def shows_options(keywords: type) -> Callable[[_T], _T]:
    """Return a decorator that ends a docstring with the options that `keywords` has."""

    def decorate(target: _T) -> _T:
        if target.__doc__:  # `python -OO` removes docstrings
            sections = [
                f"{title} options:\n{_attributes_of(group)}"
                for title, group in OPTION_GROUPS.items()
                if group.__annotations__.keys() <= keywords.__annotations__.keys()
            ]
            target.__doc__ = "\n\n".join([inspect.cleandoc(target.__doc__), *sections])
        return target

    return decorate


def descriptions_of(group: type) -> dict[str, str]:
    """Return the description of each option that a group adds, on one line."""
    entries = re.split(r"\n(?=\S)", textwrap.dedent(_attributes_of(group)))
    parts = (" ".join(entry.split()).partition(": ") for entry in entries)
    return {name: description for name, _, description in parts}


def _attributes_of(group: type) -> str:
    return inspect.cleandoc(group.__doc__ or "").partition("Attributes:\n")[2]
