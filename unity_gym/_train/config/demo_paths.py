"""Checks each `demo_path` of a config, so that a wrong one stops a run before it starts."""

import warnings
from functools import cache
from pathlib import Path

from unity_gym._files import expanded_path
from unity_gym._train.config.config_file import Config
from unity_gym.demos import read
from unity_gym.errors import DemoError


def resolve_demo_paths(config: Config) -> None:
    """Make each absolute, so that a stored run can go on from any folder.

    Raises:
        ValueError: One is missing, or what it names is damaged or empty.
    """
    has_steps = cache(_has_steps)
    for place, settings in config.behavior_sections().items():
        for key, section in settings.imitation.items():
            try:
                path = section.demo_path = str(_found(section.demo_path))
                if not has_steps(path):
                    raise ValueError(f"{path!r} holds no step. Record it again.")
            except (DemoError, OSError, ValueError) as error:
                raise ValueError(f"{place}.{key}.demo_path: {error}") from None


def _has_steps(path: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they come when it is read with the scene's actions
        return bool(read(path).episodes)


def _found(given: str | None) -> Path:
    if not given:
        raise ValueError("It is missing. Name a .demo file, or a folder of them.")
    for spelling in (given, given.replace("\\", "/")):  # a config may have been written on Windows
        if (path := expanded_path(spelling)).exists():
            return path.absolute()
    raise ValueError(
        f"There is no {given!r}. Name a .demo file or a folder of them. A relative path starts "
        f"from {str(Path.cwd())!r}."
    )
