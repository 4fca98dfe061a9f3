"""A policy with Unity's action model, for the stock PPO and A2C."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor, nn

from unity_gym.sb3._backend.distribution import ActionLayout, UnityDistribution
from unity_gym.sb3._backend.extractors import SensorExtractor, WithoutMask
from unity_gym.sb3._backend.model_env import by_key
from unity_gym.sb3._spaces import MASK_KEY

_MEAN_GAIN, _SCORE_GAIN = 0.2, 0.1  # as in Unity's trainer


class UnityPolicy(ActorCriticPolicy):
    """A policy for PPO and A2C with continuous actions and masked branches, over any sensors.

    As in Unity's trainer, a continuous action is a Gaussian's sample divided by 3, and the entropy
    is the mean over the continuous actions plus the sum over the branches. Masks are read from the
    observation's `"action_mask"` (see `VecMaskObservation`), which the networks do not see. Where a
    branch has no allowed choice, all its choices are equally likely.

    Images of at least 20 by 20 go through a small CNN, and other sensors are flattened.

    Args:
        observation_space: The env's observation space. The algorithm passes it.
        action_space: The env's action space. A hybrid action is a Box with the continuous actions
            and then a one-hot vector for each branch.
        lr_schedule: The learning rate. The algorithm passes it.
        branches: The size of each branch. Only hybrid actions need it, and `Trainer` passes it.
        **kwargs: The arguments of Stable-Baselines3's `ActorCriticPolicy`, except `use_sde=True`.
            With `ortho_init=False`, the layers start with weights like those of Unity's trainer.

    Raises:
        ValueError: The action space, `branches` and the mask do not fit one another.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        *,
        branches: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        if kwargs.get("use_sde"):
            raise ValueError("UnityPolicy does not support use_sde=True. Leave use_sde out.")
        self._branches = tuple(map(int, branches))
        self._masks: Tensor | None = None
        kwargs.setdefault("features_extractor_class", SensorExtractor)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def make_features_extractor(self) -> BaseFeaturesExtractor:
        """Return an extractor that does not see the mask."""
        space = self.observation_space
        if isinstance(space, spaces.Dict) and MASK_KEY in space.spaces:
            return WithoutMask(space, self.features_extractor_class, self.features_extractor_kwargs)
        return super().make_features_extractor()

    def extract_features(self, obs: PyTorchObs, features_extractor: Any = None) -> Any:
        """Return the features, and keep the masks for the distribution that is made from them."""
        self._keep_masks(obs)
        return super().extract_features(obs, features_extractor)

    def get_distribution(self, obs: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the masked distribution. A recurrent policy also takes and returns its state."""
        self._keep_masks(obs)
        return super().get_distribution(obs, *args, **kwargs)

    def obs_to_tensor(self, observation: Any) -> tuple[PyTorchObs, bool]:
        """Return a batch of tensors, and whether the observation was a batch already."""
        # The stock method cannot reshape a sensor of size zero.
        is_batch, parts = self.is_vectorized_observation(observation), by_key(observation)
        arrays = {}
        for key, space in by_key(self.observation_space).items():
            if key not in parts:
                raise ValueError(
                    f"The observation lacks {key!r}. Use an env like that of training: "
                    f"VecMaskObservation(env) adds {MASK_KEY!r}."
                )
            array = maybe_transpose(np.array(parts[key]), space)
            arrays[key] = array.reshape(len(array) if is_batch else 1, *space.shape)
        return obs_as_tensor(arrays.get("", arrays), self.device), is_batch

    def is_vectorized_observation(self, observation: Any) -> bool:
        """Return whether the observation is a batch."""
        if isinstance(self.observation_space, spaces.Dict) and not isinstance(observation, dict):
            raise ValueError(
                f"The policy takes a dict of {list(self.observation_space)}. Use an env like that "
                f"of training: VecMaskObservation(env) adds {MASK_KEY!r}."
            )
        return super().is_vectorized_observation(observation)

    def _build(self, lr_schedule: Schedule) -> None:
        self.layout = _layout(self.action_space, self._branches)
        _check_mask(by_key(self.observation_space).get(MASK_KEY), self.layout)
        super()._build(lr_schedule)
        if not self.ortho_init:
            self._initialize_as_unity()
        if self.layout.continuous and self.layout.branches:  # the scores have no deviation
            self.log_std = nn.Parameter(self.log_std.detach()[: self.layout.continuous].clone())
            options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
            self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _initialize_as_unity(self) -> None:
        assert isinstance(self.action_net, nn.Linear)
        for layer in (*self.mlp_extractor.modules(), self.action_net):
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
                nn.init.zeros_(layer.bias)
        self.action_net.weight.data[: self.layout.continuous] *= _MEAN_GAIN
        self.action_net.weight.data[self.layout.continuous :] *= _SCORE_GAIN
        nn.init.xavier_uniform_(self.value_net.weight)
        nn.init.zeros_(self.value_net.bias)

    def _keep_masks(self, obs: PyTorchObs) -> None:
        self._masks = obs.get(MASK_KEY) if isinstance(obs, dict) else None

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Any:
        layout, outputs = self.layout, self.action_net(latent_pi)
        log_std = self.log_std if layout.continuous else None
        return UnityDistribution(layout, outputs, log_std, self._masks)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        parameters = super()._get_constructor_parameters()
        if self.features_extractor_class is SensorExtractor:  # a file must name no private class
            del parameters["features_extractor_class"]
        shared = self.share_features_extractor
        return {**parameters, "branches": self._branches, "share_features_extractor": shared}


def unity_policy_for(algorithm: type) -> type:
    """Return the class that `"UnityPolicy"` means for this algorithm, or raise `ValueError`."""
    if issubclass(algorithm, PPO | A2C):
        return UnityPolicy
    contrib = sys.modules.get("sb3_contrib")  # loaded, if the algorithm is from there
    if contrib and issubclass(algorithm, contrib.RecurrentPPO):
        from unity_gym.sb3._backend.recurrent_policy import RecurrentUnityPolicy

        return RecurrentUnityPolicy
    raise ValueError(
        f'"UnityPolicy" is for PPO, A2C and RecurrentPPO, not {algorithm.__name__}. Use one of '
        'those, or one of this algorithm\'s own policies, such as "MlpPolicy".'
    )


def _layout(space: spaces.Space[Any], branches: tuple[int, ...]) -> ActionLayout:
    if isinstance(space, spaces.Discrete):
        return ActionLayout(0, [int(space.n)])
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) == 1:
        return ActionLayout(0, space.nvec.tolist())
    if not isinstance(space, spaces.Box) or len(space.shape) != 1:
        raise ValueError(
            f"UnityPolicy takes a flat Box, a Discrete or a MultiDiscrete, not {space}. Use it "
            "with a Trainer or a UnityVecEnv."
        )
    if min(branches, default=1) < 1 or sum(branches) >= space.shape[0]:
        raise ValueError(
            f"branches={branches} does not fit {space}, which must hold the continuous actions "
            "and then a score for each choice. Give the size of each of the behavior's branches."
        )
    return ActionLayout(space.shape[0] - sum(branches), branches)


def _check_mask(mask: spaces.Space[Any] | None, layout: ActionLayout) -> None:
    if mask is not None and mask.shape != (sum(layout.branches),):
        raise ValueError(
            f"The action mask has the shape {mask.shape}, but the branches are {layout.branches}. "
            'For hybrid actions, give their sizes: policy_kwargs={"branches": (3, 2)}.'
        )


UnityPolicy.__module__ = "unity_gym.sb3"  # which archives name
