"""The spaces and wrappers between Unity and a model in training."""

import re
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.preprocessing import is_image_space

from unity_gym._envs.rows import RowEnv
from unity_gym._spaces import BehaviorSpaces

# Wrappers that leave observations and actions as they are. Names also cross a process boundary.
_PASSTHROUGH_WRAPPERS = {
    *("VecMonitor", "VecCheckNan", "VecVideoRecorder", "Monitor", "ActionMasker", "TimeLimit"),
    *("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo"),
}
_ObservationWrapper = vec_env.VecNormalize | vec_env.VecTransposeImage


@dataclass(frozen=True)
class Preprocessing:
    """The env's spaces, and the wrappers that changed its observations, innermost first."""

    env_spaces: BehaviorSpaces
    wrappers: list[_ObservationWrapper]

    def apply(self, observations: Any) -> Any:
        """Return a batch of the env's observations as the model received them."""
        for wrapper in self.wrappers:
            if isinstance(wrapper, vec_env.VecNormalize):
                observations = wrapper.normalize_obs(observations)
            else:
                observations = wrapper.transpose_observations(observations)
        return observations


def by_key(whole: Any) -> dict[str, Any]:
    """Return the parts of a Dict, or anything else as the one part under `""`."""
    return dict(whole.items()) if isinstance(whole, dict | spaces.Dict) else {"": whole}


def preprocessing_of(model: Any, env: Any) -> Preprocessing:
    """Look through `env`, or else the model's own. Raise `ValueError` at what cannot be undone."""
    outer = env = model.get_env() if env is None else env
    if env is None:
        raise ValueError(
            "The model has no env, as after load(). Pass env=, with the options and wrappers that "
            "it was trained with. It may be closed."
        )
    wrappers: list[_ObservationWrapper] = []
    while isinstance(env, vec_env.VecEnvWrapper):
        if type(env) in (vec_env.VecNormalize, vec_env.VecTransposeImage):
            wrappers.insert(0, env)  # type: ignore[arg-type]
        else:
            _check_passthrough(type(env).__name__)
        env = env.venv
    preprocessing = Preprocessing(_spaces_of(env), wrappers)
    _check_spaces(
        model, getattr(outer, "single_observation_space", outer.observation_space), preprocessing
    )
    own = model.get_vec_normalize_env()
    if own and own.norm_obs and not any(getattr(each, "norm_obs", False) for each in wrappers):
        raise ValueError("The model's own env has a VecNormalize and env= has none. Leave env out.")
    return preprocessing


def _spaces_of(env: Any) -> BehaviorSpaces:
    if isinstance(env, vec_env.DummyVecEnv):
        each_env = [_spaces_of(each) for each in env.envs]
        return each_env[0]
    if isinstance(env, vec_env.SubprocVecEnv):
        if env.closed:
            raise ValueError(
                "A closed SubprocVecEnv no longer knows its envs. Export before close(), or pass "
                "env= with the same options and wrappers."
            )
        if env.has_attr("agent_info"):
            for nesting in env.env_method("__str__"):  # as "<Monitor<UnityEnv instance>>"
                for name in re.findall(r"<(\w+)", nesting.partition("<UnityEnv")[0]):
                    _check_passthrough(name)
            return _checked(env.env_method("agent_info", indices=0)[0].spaces, env)
    while isinstance(env, gymnasium.Wrapper):
        _check_passthrough(type(env).__name__)
        env = env.env
    return _checked(env.agent_info().spaces if isinstance(env, RowEnv) else None, env)


def _checked(env_spaces: object, env: object) -> BehaviorSpaces:
    if not isinstance(env_spaces, BehaviorSpaces):
        raise ValueError(
            f"A model cannot be exported from {type(env).__name__}: only a UnityVecEnv or a "
            "UnityEnv tells what Unity's sensors and actions are."
        )
    behavior = env_spaces.behavior
    if not behavior.sensors or any(sensor.states for sensor in behavior.sensors):
        raise ValueError(
            f"{behavior.key!r} has a discrete state or no sensor, which Unity's models do not take."
        )
    return env_spaces


def _check_passthrough(wrapper: str) -> None:
    if wrapper not in _PASSTHROUGH_WRAPPERS:
        raise ValueError(
            f"The wrapper {wrapper} cannot be exported: Unity would not do what it does. If it "
            "changes neither observations nor actions, pass env= without it."
        )


def _check_spaces(
    model: Any, observation_space: spaces.Space[Any], preprocessing: Preprocessing
) -> None:
    def outline(space: spaces.Space[Any]) -> dict[str, Any]:
        # Stable-Baselines3 moves an image's channels by itself.
        return {
            key: (sorted(part.shape) if is_image_space(part) else part.shape, part.dtype)
            for key, part in by_key(space).items()
        }

    action_space = preprocessing.env_spaces.actions.space
    same_observations = outline(model.observation_space) == outline(observation_space)
    if not same_observations or model.action_space != action_space:
        raise ValueError(
            f"The env does not fit the model, which has {model.observation_space} and "
            f"{model.action_space}, where the env has {observation_space} and {action_space}. "
            "Make it with the options and wrappers of training."
        )
