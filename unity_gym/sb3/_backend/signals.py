"""The reward signals of one model: what they add to its rewards, and when they learn."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from unity_gym._learning.rewards.curiosity import Curiosity, CuriosityNetwork
from unity_gym._learning.rewards.gail import GAIL, GailNetwork
from unity_gym._learning.rewards.reward_signal import RewardSignal, SignalNetwork, Steps
from unity_gym._learning.rewards.rnd import RND, RndNetwork
from unity_gym.sb3._backend.actor import Actor
from unity_gym.sb3._backend.checkpoint import tensor_shapes
from unity_gym.sb3._backend.demonstrations import Demonstrations
from unity_gym.sb3._backend.signal_inputs import ModelSteps, SignalEncoder
from unity_gym.sb3._backend.transitions import Transition

_REWARDS_AT_ONCE = 1024


class Signals:
    """Their rewards go to the model's update alone, and so never into a return."""

    def __init__(self, settings: Sequence[RewardSignal], model: Any, actor: Actor) -> None:
        self._model, self._form = model, ModelSteps(model, actor)
        self._optimizers: dict[SignalNetwork, torch.optim.Optimizer] = {}
        for each in settings:
            network = self._network_for(each, actor).to(model.device)
            if network.name in (other.name for other in self._optimizers):
                raise ValueError(f"reward_signals has {type(each).__name__} twice. Keep one.")
            self._optimizers[network] = torch.optim.Adam(network.parameters(), each.learning_rate)

    def rollout_rewards(self, transitions: Sequence[Transition]) -> NDArray[np.float32]:
        """Return what the signals add to each transition of an on-policy model."""
        starts = range(0, len(transitions), _REWARDS_AT_ONCE)
        parts = (transitions[start : start + _REWARDS_AT_ONCE] for start in starts)
        rewards = torch.cat([self._rewards(self._form.of_transitions(part)) for part in parts], 1)
        return self._total(rewards).cpu().numpy()

    def learn_from_rollout(self, transitions: Sequence[Transition]) -> None:
        """Make as many passes and minibatches as the on-policy model does."""
        count = len(transitions)
        minibatches = -(-count // getattr(self._model, "batch_size", count))
        for _ in range(getattr(self._model, "n_epochs", 1)):
            for rows in np.array_split(np.random.permutation(count), minibatches):
                self._learn(self._form.of_transitions([transitions[row] for row in rows.tolist()]))

    @contextmanager
    def in_replay_samples(self) -> Iterator[None]:
        """Reward and learn from what an off-policy model samples. Stored rewards would go stale."""
        buffer = self._model.replay_buffer
        plain_sample = buffer.sample

        def sample(*args: Any, **keywords: Any) -> Any:
            batch = plain_sample(*args, **keywords)
            actions = batch.actions.cpu().numpy()
            steps = self._form.steps(
                batch.observations, actions, batch.dones, batch.next_observations
            )
            added = self._total(self._rewards(steps))
            self._learn(steps)
            return batch._replace(rewards=batch.rewards + added[:, None])

        buffer.sample = sample
        try:
            yield
        finally:
            del buffer.sample

    def state(self) -> dict[str, Any]:
        """Return each signal's network and optimizer."""
        return {
            network.name: {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            for network, optimizer in self._optimizers.items()
        }

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned. A signal that it lacks stays new."""
        for network, optimizer in self._optimizers.items():
            if saved := state.get(network.name):
                if tensor_shapes(saved["network"]) != tensor_shapes(network.state_dict()):
                    raise ValueError(
                        f"Its {network.name} was saved with other network sizes or inputs."
                    )
                network.load_state_dict(saved["network"])
                optimizer.load_state_dict(saved["optimizer"])
                update_learning_rate(optimizer, network.settings.learning_rate)

    def _network_for(self, settings: RewardSignal, actor: Actor) -> SignalNetwork:
        form = self._form
        new_encoder = partial(SignalEncoder, settings, form.space)
        if isinstance(settings, Curiosity):
            return CuriosityNetwork(settings, new_encoder, form.actions)
        if isinstance(settings, RND):
            return RndNetwork(settings, new_encoder, rewards_arrival=True)
        if isinstance(settings, GAIL):
            shown = Demonstrations(settings.demo_path, actor)
            return GailNetwork(settings, new_encoder, form.actions, partial(form.sample, shown))
        raise TypeError(
            f"A reward signal is a Curiosity(), an RND() or a GAIL(), not {settings!r}."
        )

    @torch.no_grad()
    def _rewards(self, steps: Steps) -> Tensor:
        return torch.stack([network.rewards(steps) for network in self._optimizers])

    def _total(self, rewards: Tensor) -> Tensor:
        """Log each signal's row of rewards, and return their sum."""
        total = rewards.sum(0)
        for network, mean in zip(self._optimizers, rewards.mean(1).tolist(), strict=True):
            self._model.logger.record_mean(f"train/{network.name}_reward", mean)
            # The one value head counts nothing after an episode's end. With the mean taken off,
            # that is as good as going on, so the agent does not avoid the goal to stay curious.
            if network.ignores_episode_ends:
                total -= mean
        return total

    def _learn(self, steps: Steps) -> None:
        for network, optimizer in self._optimizers.items():
            loss, values = network.loss(steps)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            for key, value in values.items():
                self._model.logger.record_mean(f"train/{network.name}_{key}", value.item())
