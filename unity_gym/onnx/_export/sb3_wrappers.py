"""The spaces and wrappers between Unity and a model in training."""

import re
from dataclasses import dataclass
from itertools import product
from typing import Any

import gymnasium
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.preprocessing import is_image_space

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import AGENT_INFO_METHOD, AgentInfo, EnvInterface
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.summary import actions_in_words
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._spaces import BehaviorSpaces
from unity_gym.onnx._export.inputs import check_sensors
from unity_gym.sb3._backend.model_env import (
    ModelEnv,
    archived_normalizer,
    by_key,
    model_env,
    wrappers_of,
)
from unity_gym.sb3._backend.unity_policy import UnityPolicy
from unity_gym.sb3._spaces import MASK_KEY, VecMaskObservation, sb3_spaces
from unity_gym.sb3._vec_env import UnityVecEnv

# Wrappers that leave observations and actions as they are. By name, for SubprocVecEnv.
_PASSTHROUGH_WRAPPERS = {
    *("VecMonitor", "VecCheckNan", "VecVideoRecorder", "Monitor", "ActionMasker", "TimeLimit"),
    *("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo"),
}
_OBSERVATION_WRAPPERS = vec_env.VecNormalize, vec_env.VecTransposeImage, VecMaskObservation


@dataclass(frozen=True)
class Preprocessing:
    """The env's spaces, and the wrappers that changed its observations, innermost first."""

    env_spaces: BehaviorSpaces
    package_version: str
    wrappers: list[Any]

    @property
    def has_masks(self) -> bool:
        """Whether the masks are a part of the observation."""
        return any(isinstance(wrapper, VecMaskObservation) for wrapper in self.wrappers)


def preprocessing_of(model: Any, env: Any) -> Preprocessing:
    """Examine `env`, or the model's own. Raise `ValueError` at a part that cannot be exported."""
    env = model.get_env() if env is None else env
    if env is None:
        raise ValueError(
            "The model has no env, which is normal after load(). Pass env=, with the options and "
            "wrappers that the model was trained with. The env may be closed."
        )
    if isinstance(env, UnityAsyncEnv):
        env = _trainer_env(model, _fitting_behavior(model, env))
    info, wrappers = _unwrapped(env)
    normalizers = [each for each in wrappers if _normalizes(each)]
    saved: Any = archived_normalizer(model)
    if normalizers:
        _check_one_normalizer(normalizers, saved)
    elif _normalizes(saved):  # it expects the keys and the images of a Trainer's env
        env = _trainer_env(model, info)
        wrappers = [*_unwrapped(env)[1], saved]
    elif _normalizes(model.get_vec_normalize_env()):
        raise ValueError(
            "The model's own env has a VecNormalize, but the env that you passed does not. Leave "
            "env= out."
        )
    observation_space = getattr(env, "single_observation_space", env.observation_space)
    if not _fits(model, observation_space, info.spaces):
        raise ValueError(
            f"The env does not fit the model. The model has {model.observation_space} and "
            f"{model.action_space}. The env has {observation_space} and "
            f"{info.spaces.actions.space} ({actions_in_words(info.spaces.actions.spec)}). Make the "
            "env with the options and wrappers that the model was trained with."
        )
    preprocessing = Preprocessing(info.spaces, info.package_version, wrappers)
    if preprocessing.has_masks:
        _check_masks(model, preprocessing)
    return preprocessing


def _unwrapped(env: Any) -> tuple[AgentInfo, list[Any]]:
    wrappers = wrappers_of(env)
    for wrapper in reversed(wrappers):
        if type(wrapper) not in _OBSERVATION_WRAPPERS:
            _check_passthrough(type(wrapper).__name__)
    info = _info_of(wrappers[0].venv if wrappers else env)
    return info, [wrapper for wrapper in wrappers if type(wrapper) in _OBSERVATION_WRAPPERS]


def _trainer_env(model: Any, info: AgentInfo) -> vec_env.VecEnv:
    """Return the env that a Trainer gives the model, without its normalizer."""
    has_masks = MASK_KEY in by_key(model.observation_space)
    return model_env(info, masks_in_observation=has_masks, normalize=None)


def _fitting_behavior(model: Any, env: UnityAsyncEnv) -> AgentInfo:
    fitting: dict[str, AgentInfo] = {}
    # Try each combination of the flatten options, since the model does not record them.
    for name, *flatten in product(env.observation_spaces, (False, True), (False, True)):
        info = EnvInterface(env).agent_info(name)
        if flatten[1] and not isinstance(model.action_space, spaces.Discrete):
            continue
        info = info._replace(spaces=sb3_spaces(info.spaces.behavior, *flatten))
        if _fits(model, _trainer_env(model, info).observation_space, info.spaces):
            fitting.setdefault(name, info)
    if not fitting:
        raise ValueError(
            f"None of the env's behaviors, {list(env.observation_spaces)}, fits the model, which "
            f"has {model.observation_space} and {model.action_space}. Make the env with the "
            "options that the model was trained with. If the behavior appears late in the game, "
            "step the env until it appears."
        )
    behaviors = [info.spaces.behavior for info in fitting.values()]
    if len({(each.layout, each.skipped_sensors) for each in behaviors}) > 1:
        raise ValueError(
            f"Several behaviors fit the model: {list(fitting)}. Make the env with behavior=, "
            "to choose one."
        )
    return next(iter(fitting.values()))  # equal layouts give equal files


def _info_of(env: Any) -> AgentInfo:
    if isinstance(env, vec_env.DummyVecEnv):
        each_env = [_info_of(each) for each in env.envs]
        return each_env[0]
    if isinstance(env, vec_env.SubprocVecEnv):
        if env.closed:
            raise ValueError(
                "A closed SubprocVecEnv no longer knows its envs. Export before close(), or pass "
                "env= with the same options and wrappers."
            )
        if env.has_attr(AGENT_INFO_METHOD):
            for nesting in env.env_method("__str__"):  # as "<Monitor<UnityEnv instance>>"
                for name in re.findall(r"<(\w+)", nesting.partition("<UnityEnv")[0]):
                    _check_passthrough(name)
            return _checked(env.env_method(AGENT_INFO_METHOD, indices=0)[0], env)
    while isinstance(env, gymnasium.Wrapper):
        _check_passthrough(type(env).__name__)
        env = env.env
    if isinstance(env, UnityEnv | UnityVectorEnv | UnityVecEnv):
        return _checked(EnvInterface(env).agent_info(), env)
    return _checked(env.agent_info() if isinstance(env, ModelEnv) else None, env)


def _checked(info: object, env: object) -> AgentInfo:
    if not isinstance(info, AgentInfo):
        raise ValueError(
            f"A model cannot be exported from {type(env).__name__}, because it does not describe "
            "Unity's sensors and actions. Pass a UnityVecEnv, a UnityEnv or a UnityAsyncEnv."
        )
    check_sensors(info.spaces.behavior)
    return info


def _check_passthrough(wrapper: str) -> None:
    if wrapper not in _PASSTHROUGH_WRAPPERS:
        raise ValueError(
            f"The wrapper {wrapper} cannot be exported, and Unity does not run wrappers. If it "
            "changes neither observations nor actions, pass env= without it."
        )


def _normalizes(wrapper: object) -> bool:
    return isinstance(wrapper, vec_env.VecNormalize) and wrapper.norm_obs


def _check_one_normalizer(normalizers: list[Any], saved: Any) -> None:
    def statistics(normalizer: Any) -> dict[str, Any]:
        parts = by_key(normalizer.obs_rms).items()
        return {key: (part.mean.tolist(), part.var.tolist()) for key, part in parts}

    if _normalizes(saved) and list(map(statistics, normalizers)) != [statistics(saved)]:
        raise ValueError(
            "The model has the normalizer of its Trainer, and the env has another VecNormalize. "
            "Pass env= without the VecNormalize. Or, to use the env's VecNormalize, set "
            "model.unity_normalizer = None."
        )


def _check_masks(model: Any, preprocessing: Preprocessing) -> None:
    normalizers: list[Any] = [each for each in preprocessing.wrappers if _normalizes(each)]
    if any(MASK_KEY in by_key(each.obs_rms) for each in normalizers):
        raise ValueError(
            "The VecNormalize changes the action masks, so the policy cannot obey them. Put it "
            "inside the VecMaskObservation, and train again."
        )
    actions = preprocessing.env_spaces.actions
    is_unitys_mask = actions.spec.branches and not actions.joins_branches
    if not is_unitys_mask and not isinstance(model.policy, UnityPolicy):
        raise ValueError(
            f"{type(model.policy).__name__} reads masks that Unity does not give, so it cannot be "
            "exported. Train it without VecMaskObservation, or use UnityPolicy."
        )


def _fits(model: Any, observation_space: spaces.Space[Any], env_spaces: BehaviorSpaces) -> bool:
    def outline(space: spaces.Space[Any]) -> dict[str, Any]:
        # Stable-Baselines3 moves an image's channels by itself.
        return {
            key: (sorted(part.shape) if is_image_space(part) else part.shape, part.dtype)
            for key, part in by_key(space).items()
        }

    actions, policy = env_spaces.actions, model.policy
    # Two hybrid behaviors can have the same Box with different branches.
    is_box = isinstance(policy, UnityPolicy) and policy.layout.continuous
    if is_box and policy.layout.branches != actions.spec.branches:
        return False
    same_observations = outline(model.observation_space) == outline(observation_space)
    return same_observations and bool(model.action_space == actions.space)
