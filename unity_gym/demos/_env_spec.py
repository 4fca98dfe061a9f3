"""How Gymnasium makes a `UnityEnv` again, in a form that JSON can hold."""

import json
import os
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from unity_gym._envs.interface import EnvInterface
from unity_gym._envs.single_env import UnityEnv
from unity_gym._files import expanded_path

# Unity ends its own episodes, but d3rlpy's loader fails on a spec with no limit.
_NO_LIMIT = 2**31 - 1


def spec_of(env: gymnasium.Env[Any, Any]) -> EnvSpec:
    """Return the spec without any `Recorder`, or raise `ValueError` if it cannot be stored."""
    unity = env.unwrapped
    assert isinstance(unity, UnityEnv)
    if (spec := env.spec) is None:
        if type(unity) is not UnityEnv:
            raise ValueError(f"Register {type(unity).__name__}, and make it with gymnasium.make.")
        args, keywords = EnvInterface(unity).arguments
        given = dict(zip(["build"], args, strict=False)) | keywords
        spec = replace(gymnasium.spec("Unity-v0"), kwargs=given)
    return replace(
        spec,
        kwargs={name: _stored(name, value) for name, value in spec.kwargs.items()},
        max_episode_steps=spec.max_episode_steps or _NO_LIMIT,
        additional_wrappers=tuple(
            wrapper
            for wrapper in spec.additional_wrappers
            if not wrapper.entry_point.startswith("unity_gym.demos")
        ),
    )


def _stored(name: str, value: Any) -> Any:
    if name == "build" and value and expanded_path(value).exists():
        return str(expanded_path(value).absolute())  # it may be loaded in another folder
    try:
        return json.loads(json.dumps(value, default=os.fspath))
    except TypeError:
        raise ValueError(
            f"A Minari dataset cannot store the env's option {name}. Pass an env without it, and "
            "give the option to recover_environment()."
        ) from None
