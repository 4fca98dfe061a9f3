"""The env that a `Trainer`'s model is given. It has the spaces and the wrappers, and no steps."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize, VecTransposeImage

from unity_gym._envs.interface import AgentInfo
from unity_gym._spaces import BehaviorSpaces
from unity_gym._ticks import Observations
from unity_gym.sb3._backend.one_env import OneEnvVecEnv
from unity_gym.sb3._spaces import MASK_KEY, VecMaskObservation, with_masks


class ModelEnv(OneEnvVecEnv):
    """One env with the spaces of one behavior. It holds no player, so a model can outlive those."""

    def __init__(self, info: AgentInfo) -> None:
        self._info = info
        self.render_mode = None
        super().__init__(1, info.spaces.observations.space, info.spaces.actions.space)

    def agent_info(self) -> AgentInfo:
        """Return the behavior's identity and spaces."""
        return self._info

    def action_masks(self) -> NDArray[np.bool_]:
        return self._info.spaces.actions.all_allowed_mask[None]

    def reset(self) -> NoReturn:
        raise ValueError(
            "This model belongs to a Trainer, which collects its experience. Call trainer.learn() "
            "to train it, and give evaluate_policy an env of its own."
        )

    def step_async(self, actions: object) -> NoReturn:
        self.reset()

    def step_wait(self) -> NoReturn:
        self.reset()

    def close(self) -> None:
        pass


def model_env(
    info: AgentInfo,
    *,
    masks_in_observation: bool,
    normalize: Mapping[str, Any] | VecNormalize | None,
) -> VecEnv:
    """Return a `ModelEnv` in its wrappers. `normalize` is a `VecNormalize` or its arguments."""
    env: VecEnv = ModelEnv(info)
    if masks_in_observation:
        env = VecMaskObservation(env)
    parts = by_key(env.observation_space)
    images = [key for key, space in parts.items() if is_image_space(space)]
    # This goes inside the normalizer, because a replay buffer stores the normalizer's input.
    if not all(is_image_space_channels_first(parts[key]) for key in images):
        env = VecTransposeImage(env)
    if normalize is None:
        return env
    if isinstance(normalize, VecNormalize):
        normalizer = _from_state(copy.deepcopy(_state_of(normalize)))
        normalizer.set_venv(env)
        return normalizer
    boxes = [key for key, space in parts.items() if isinstance(space, spaces.Box)]
    keys = [key for key in boxes if key not in (*images, MASK_KEY)]
    defaults = {"norm_obs": bool(keys), "norm_obs_keys": None if "" in parts else keys}
    return VecNormalize(env, **{**defaults, "norm_reward": False, **normalize})


def keep_normalizer_in_archive(model: Any) -> None:
    """Have `model.save` include the model's normalizer, as it then is."""
    if normalizer := model.get_vec_normalize_env():
        # Only its state, because a loaded VecNormalize without an env cannot be pickled again.
        model.unity_normalizer = _state_of(normalizer)


def normalizer_of(model: Any) -> VecNormalize | None:
    """Return the normalizer of a model's env, or else that of its archive, which has no env."""
    own: VecNormalize | None = model.get_vec_normalize_env()
    return own or archived_normalizer(model)


def archived_normalizer(model: Any) -> VecNormalize | None:
    """Return the normalizer that `keep_normalizer_in_archive` kept, without an env."""
    state = getattr(model, "unity_normalizer", None)
    return _from_state(state) if state else None


class ObservationConverter:
    """Makes Unity's sensors and masks into what a model's env gives, before it normalizes them."""

    def __init__(self, env: VecEnv) -> None:
        self._wrappers = [each for each in wrappers_of(env) if not isinstance(each, VecNormalize)]
        self.spaces: BehaviorSpaces = env.env_method("agent_info")[0].spaces

    def __call__(self, sensors: Observations, flat_masks: NDArray[np.bool_]) -> Any:
        return self.wrapped(self.spaces.observations.batch(sensors, len(flat_masks)), flat_masks)

    def wrapped(self, observations: Any, flat_masks: NDArray[np.bool_]) -> Any:
        """Do the same with a batch that is in the behavior's space already."""
        return through_wrappers(self._wrappers, observations, flat_masks)


def wrappers_of(env: Any) -> list[VecEnvWrapper]:
    """Return the VecEnv wrappers around an env, innermost first."""
    return [*wrappers_of(env.venv), env] if isinstance(env, VecEnvWrapper) else []


def through_wrappers(
    wrappers: Iterable[VecEnvWrapper], observations: Any, flat_masks: NDArray[np.bool_]
) -> Any:
    """Return a batch of observations as the wrappers would pass it on, without a step."""
    for wrapper in wrappers:
        if isinstance(wrapper, VecMaskObservation):
            observations = with_masks(observations, flat_masks)
        elif isinstance(wrapper, VecTransposeImage):
            observations = wrapper.transpose_observations(observations)
        elif isinstance(wrapper, VecNormalize):
            observations = wrapper.normalize_obs(observations)
    return observations


def by_key(whole: Any) -> dict[str, Any]:
    """Return the parts of a Dict, or anything else as the one part under `""`."""
    return dict(whole.items()) if isinstance(whole, dict | spaces.Dict) else {"": whole}


def _state_of(normalizer: VecNormalize) -> dict[str, Any]:
    of_its_env = ("venv", "class_attributes", "returns")
    return {name: value for name, value in vars(normalizer).items() if name not in of_its_env}


def _from_state(state: dict[str, Any]) -> VecNormalize:
    normalizer = VecNormalize.__new__(VecNormalize)
    normalizer.__setstate__(state)
    return normalizer
