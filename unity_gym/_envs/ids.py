"""Env ids: `register`, and what Gymnasium's and PettingZoo's `make` call."""

import os
from typing import Any

from typing_extensions import Unpack

from unity_gym._envs.aec import UnityAECEnv
from unity_gym._envs.make_vec import vector_env_of_size
from unity_gym._envs.parallel import UnityParallelEnv
from unity_gym._envs.single import UnityEnv
from unity_gym._envs.vector import UnityVectorEnv
from unity_gym._options import Build, EnvKeywords, Options, check_keywords
from unity_gym._paths import absolute_path
from unity_gym._player import is_builtin
from unity_gym._registries import add_id, share_id


def register(id: str, build: Build, **options: Unpack[EnvKeywords]) -> None:
    """Give a build an id, for Gymnasium's `make` and `make_vec`, and for PettingZoo's `make`.

    It starts no player. Each env gets a copy of `options`, and the keywords of `make` replace them.
    A process that starts later has the id once it imports unity_gym, if the options are numbers,
    text, and lists and dicts of those. For others, call this at the top level of a module.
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
