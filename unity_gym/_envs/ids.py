"""Env ids: `register`, and what Gymnasium's and PettingZoo's `make` call."""

import os
from typing import Any

from typing_extensions import Unpack

from unity_gym._connection.process import is_builtin
from unity_gym._envs.aec_env import UnityAECEnv
from unity_gym._envs.make_vec import vector_env_of_size
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.parallel_env import UnityParallelEnv
from unity_gym._envs.registries import add_id, share_id
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._files import absolute_path
from unity_gym._options import Build, EnvKeywords, Options, check_keywords


@shows_options(EnvKeywords)
def register(id: str, build: Build, **options: Unpack[EnvKeywords]) -> None:
    """Give a build an id for `gymnasium.make`, `gymnasium.make_vec` and `pettingzoo.make`.

    It starts no player. A process that starts later also knows the id once it imports unity_gym, if
    the options are only numbers, strings, and lists and dicts of those. With other options, call
    this function at the top level of a module.

    Args:
        id: The new id, such as `"MyGame-v0"`.
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        **options: The options that all envs share. See `docs/reference/options.md`. Each env gets a
            copy of them. Keywords that you pass to `make` replace them.

    Raises:
        TypeError: An option is unknown, or has the wrong type.
        ValueError: An option has an invalid value.
    """
    check_keywords(options, EnvKeywords.__annotations__)
    log_dir = Options(options, None).player.log_dir
    # The env may be made in another working directory.
    keywords: dict[str, Any] = {**options, "build": build}
    if build is not None and not is_builtin(build):
        keywords["build"] = str(absolute_path(build))
    if log_dir is not None:
        keywords["log_dir"] = str(log_dir)
    add_id(id, keywords)
    share_id(id, keywords)


def with_build(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `make`, with the build of `UNITY_GYM_BUILD` if they have none."""
    if "build" in keywords:
        return keywords
    if not (build := os.environ.get("UNITY_GYM_BUILD")):
        raise TypeError(
            "This id needs a build. Pass one to make, set the environment variable "
            "UNITY_GYM_BUILD, or give the build an id of its own with unity_gym.register."
        )
    return {**keywords, "build": build}


# Stored env specs name these functions, so they cannot move.


def single(**keywords: Any) -> UnityEnv:
    """Return the env of `gymnasium.make`."""
    return UnityEnv(**with_build(keywords))


def vector(**keywords: Any) -> UnityVectorEnv:
    """Return the env of `gymnasium.make_vec`."""
    return vector_env_of_size(**with_build(keywords))


def aec(**keywords: Any) -> UnityAECEnv:
    """Return the env of `pettingzoo.make("aec", ...)`."""
    return UnityAECEnv(**with_build(keywords))


def parallel(**keywords: Any) -> UnityParallelEnv:
    """Return the env of `pettingzoo.make("parallel", ...)`."""
    return UnityParallelEnv(**with_build(keywords))
