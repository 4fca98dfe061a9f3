"""A model's observations and actions, in the one form that every reward signal reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import Tensor, nn

from unity_gym._learning.networks.actions import flat_actions
from unity_gym._learning.networks.layers import dense_layers
from unity_gym._learning.rewards.reward_signal import RewardSignal, Steps
from unity_gym.sb3._backend.actor import Actor, stacked
from unity_gym.sb3._backend.demonstrations import Demonstrations
from unity_gym.sb3._backend.extractors import SensorExtractor
from unity_gym.sb3._backend.model_env import by_key
from unity_gym.sb3._backend.transitions import Transition
from unity_gym.sb3._spaces import MASK_KEY


class SignalEncoder(nn.Module):
    """Makes `hidden_units` features of the sensors, and of `more` numbers beside them."""

    def __init__(self, settings: RewardSignal, space: spaces.Dict, more: int) -> None:
        super().__init__()
        self._keys, self.sensors = list(space), SensorExtractor(space)
        inputs = self.sensors.features_dim + more
        self.layers = dense_layers(inputs, settings.hidden_units, settings.num_layers)

    def forward(self, observations: list[Tensor], more: list[Tensor]) -> Tensor:
        sensors = self.sensors(dict(zip(self._keys, observations, strict=True)))
        features: Tensor = self.layers(torch.cat([sensors, *more], 1))
        return features


class ModelSteps:
    """Makes `Steps` for one model.

    Attributes:
        space: Of `Steps.observations`.
        actions: The behavior's continuous actions and branches.
    """

    def __init__(self, model: Any, actor: Actor) -> None:
        parts = by_key(model.observation_space)
        self.space = spaces.Dict([(key, part) for key, part in parts.items() if key != MASK_KEY])
        self.actions = actor.convert.spaces.actions.spec
        self._model, self._actor = model, actor

    def sample(self, shown: Demonstrations, count: int) -> Steps:
        """Return random steps of a demonstration."""
        rows = np.random.randint(len(shown), size=count)
        return self.steps(shown.observations(rows), shown.actions[rows], shown.terminated[rows])

    def of_transitions(self, transitions: Sequence[Transition]) -> Steps:
        """Return the steps of an on-policy model's transitions."""
        return self.steps(
            stacked([each.observation for each in transitions]),
            np.stack([each.action for each in transitions]),
            np.array([each.terminated for each in transitions]),
            stacked([each.next_observation for each in transitions]),
        )

    def steps(
        self, observations: Any, actions: NDArray[Any], terminated: Any, following: Any = None
    ) -> Steps:
        """Take normalized observations, and actions in the model's space."""
        return Steps(
            self._observations(observations),
            self._flat(actions),
            self._tensor(terminated).float().reshape(-1, 1),
            [] if following is None else self._observations(following),
        )

    def _observations(self, batch: Any) -> list[Tensor]:
        parts = by_key(batch)
        floats: list[Any] = [
            preprocess_obs(self._tensor(parts[key]), space) for key, space in self.space.items()
        ]
        return [part if part.ndim == 4 else part.flatten(1) for part in floats]

    def _flat(self, actions: NDArray[Any]) -> Tensor:
        sent = self._actor.sent(actions.reshape(len(actions), *self._model.action_space.shape))
        choices = self._tensor(sent.discrete).long()
        return flat_actions(self.actions, self._tensor(sent.continuous), choices)

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self._model.device)
