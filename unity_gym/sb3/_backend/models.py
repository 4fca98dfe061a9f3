"""Makes a stock model for a behavior, or fits one that exists to it."""

import inspect
import io
from collections.abc import Mapping
from typing import Any, TypeAlias

from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from unity_gym._envs.interface import AgentInfo
from unity_gym._options import EnvOptions
from unity_gym._reporting import Warnings
from unity_gym.sb3._backend.model_env import keep_normalizer_in_archive, model_env, normalizer_of
from unity_gym.sb3._backend.unity_policy import UnityPolicy, unity_policy_for
from unity_gym.sb3._spaces import (
    OBSERVATION_KEY,
    SMALLEST_SIDE,
    require_observations,
    sb3_spaces,
    warn_of_float_cameras,
)

Normalize: TypeAlias = bool | Mapping[str, Any] | VecNormalize | None


def new_model(
    algorithm: type[BaseAlgorithm],
    policy: Any,
    info: AgentInfo,
    options: EnvOptions,
    normalize: Normalize,
    arguments: Mapping[str, Any],
) -> BaseAlgorithm:
    """Return `algorithm(policy, env, **arguments)`, with spaces that suit the policy."""
    behavior, arguments = info.spaces.behavior, dict(arguments)
    require_observations(behavior)
    # A copy, since some algorithms write into it, and the caller may give it to the next model.
    arguments["policy_kwargs"] = dict(arguments.get("policy_kwargs") or {})
    kind: Any = unity_policy_for(algorithm) if policy == "UnityPolicy" else policy
    is_unitys = isinstance(kind, type) and reads_masks(kind)
    if is_unitys and behavior.actions.continuous and behavior.actions.branches:
        arguments["policy_kwargs"].setdefault("branches", behavior.actions.branches)
    if not is_unitys and "features_extractor_class" not in arguments["policy_kwargs"]:
        warn_of_float_cameras(behavior, options, Warnings())
    flatten = options.flatten_observations
    sides = [min(sensor.shape[:2]) for sensor in behavior.sensors if len(sensor.shape) == 3]
    if is_unitys and flatten is None and max(sides, default=0) >= SMALLEST_SIDE["UnityPolicy"]:
        flatten = False
    if _takes_a_dict(algorithm.policy_aliases.get(kind, kind)):
        if flatten or len(behavior.sensors) < 2:
            raise ValueError(
                f"{behavior.name!r} has one observation, and {policy} takes several. Use an MLP "
                'policy, a CNN policy or "UnityPolicy".'
            )
        flatten = False
    joins_branches = options.flatten_branches or issubclass(algorithm, DQN)
    info = info._replace(spaces=sb3_spaces(behavior, flatten, joins_branches))
    env = _env(
        info, is_unitys and bool(behavior.actions.branches), normalize, arguments.get("gamma")
    )
    try:
        return algorithm(kind, env, **arguments)
    except AssertionError as error:  # how Stable-Baselines3 refuses a space or an argument
        raise ValueError(f"{algorithm.__name__} cannot train {behavior.name!r}: {error}") from None


def fit_model(model: BaseAlgorithm, info: AgentInfo, normalize: Normalize) -> None:
    """Give a loaded or trained model the behavior's env, or raise `ValueError` if it cannot fit."""
    behavior, seen = info.spaces.behavior, model.observation_space
    masks_in_observation = reads_masks(type(model.policy)) and bool(behavior.actions.branches)
    if masks_in_observation and isinstance(seen, spaces.Dict) and OBSERVATION_KEY in seen.spaces:
        seen = seen[OBSERVATION_KEY]
    is_flat = isinstance(seen, spaces.Box) and len(seen.shape) == 1
    joins_branches = isinstance(model.action_space, spaces.Discrete)
    info = info._replace(spaces=sb3_spaces(behavior, is_flat, joins_branches))
    saved = normalizer_of(model)
    if saved and normalize is False:
        raise ValueError("The model was trained on normalized observations: leave normalize= out.")
    if saved and not isinstance(normalize, VecNormalize):
        normalize = saved
    try:
        env = _env(info, masks_in_observation, normalize, getattr(model, "gamma", None))
        check_for_correct_spaces(env, model.observation_space, model.action_space)
    except (AssertionError, ValueError) as error:
        raise ValueError(f"The model does not fit {behavior.name!r}. {error}") from None
    if model.n_envs == 1:
        model.set_env(env)
    elif isinstance(model, OnPolicyAlgorithm):
        _rebuild(model, env, n_steps=model.n_steps * model.n_envs)  # a rollout keeps its size
    else:
        _rebuild(model, env)


def prepare_for_trainer(model: Any, warnings: Warnings) -> None:
    """Avoid a minibatch of one, and keep the normalizer where `model.save` includes it."""
    size = getattr(model, "batch_size", 1)
    if (
        isinstance(model, OnPolicyAlgorithm)
        and 1 < size < model.n_steps
        and model.n_steps % size == 1
    ):
        warnings.once(
            ("minibatch", id(model)),
            f"n_steps={model.n_steps} would leave a minibatch of one, whose advantage cannot be "
            f"normalized. Using n_steps={model.n_steps - 1}.",
        )
        _rebuild(model, model.env, n_steps=model.n_steps - 1)
    keep_normalizer_in_archive(model)


def reads_masks(policy: type) -> bool:
    """Whether a policy finds the action masks in its observations."""
    return issubclass(policy, UnityPolicy)


def _env(info: AgentInfo, has_masks: bool, normalize: Normalize, gamma: float | None) -> VecEnv:
    if not isinstance(normalize, bool | Mapping | VecNormalize | None):
        raise TypeError(f"normalize must be True, or arguments for VecNormalize: {normalize!r}.")
    chosen: Mapping[str, Any] | VecNormalize | None = None
    if isinstance(normalize, VecNormalize):
        chosen = normalize
    elif normalize is True or isinstance(normalize, Mapping):
        chosen = {"gamma": gamma or 0.99, **({} if normalize is True else normalize)}
    return model_env(info, masks_in_observation=has_masks, normalize=chosen)


def _takes_a_dict(policy: Any) -> bool:
    parameters = inspect.signature(policy).parameters if isinstance(policy, type) else {}
    extractor = parameters.get("features_extractor_class")
    return extractor is not None and extractor.default is CombinedExtractor


def _rebuild(model: Any, env: Any, **changes: Any) -> None:
    """Make the model's buffers anew. Only `load` does that and keeps all that was learned."""
    archive, logger = io.BytesIO(), vars(model).get("_logger")
    model.save(archive)
    archive.seek(0)
    vars(model).update(vars(type(model).load(archive, env, model.device, **changes)))
    if logger:
        model.set_logger(logger)
