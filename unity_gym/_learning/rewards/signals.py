"""All the rewards of one of our learners. Each has its own value head and discount."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unity_gym._learning.actor_policy import as_array, as_tensors
from unity_gym._learning.adam import Adam
from unity_gym._learning.networks import NetworkSpec
from unity_gym._learning.networks.actions import flat_actions
from unity_gym._learning.networks.body import Body
from unity_gym._learning.networks.encoder import SensorEncoder
from unity_gym._learning.networks.normalizer import Normalizer
from unity_gym._learning.rewards.curiosity import Curiosity, CuriosityNetwork
from unity_gym._learning.rewards.demonstration import Demonstration
from unity_gym._learning.rewards.gail import GAIL, GailNetwork
from unity_gym._learning.rewards.reward_signal import RewardSignal, SignalNetwork, Steps
from unity_gym._learning.rewards.rnd import RND, RndNetwork
from unity_gym._learning.row_table import take_rows
from unity_gym._learning.summary_values import MeanValues

_TAGS = {
    "curiosity forward_loss": "Losses/Curiosity Forward Loss",
    "curiosity inverse_loss": "Losses/Curiosity Inverse Loss",
    "rnd loss": "Losses/RND Loss",
    "gail loss": "Losses/GAIL Loss",
    "gail kl_loss": "Losses/GAIL KL Loss",
    "gail beta": "Policy/GAIL Beta",
    "gail grad_mag_loss": "Policy/GAIL Grad Mag Loss",
    "gail policy_estimate": "Policy/GAIL Policy Estimate",
    "gail expert_estimate": "Policy/GAIL Expert Estimate",
}


class StepBatch(NamedTuple):
    """Transitions as tensors, with sensors as they are decoded and actions as the game got them."""

    sensors: tuple[Tensor, ...]
    continuous: Tensor
    discrete: Tensor
    terminated: Tensor
    next_sensors: tuple[Tensor, ...] | None


class SignalEncoder(nn.Module):
    """The sensors' encoder and the dense layers of a signal's `network_settings`."""

    def __init__(self, spec: NetworkSpec, more: int) -> None:
        super().__init__()
        # The features' size sets the reward's, and a config's `strength` is tuned for Unity's.
        self.encoder = SensorEncoder(spec, keeps_scale=False)
        self.body = Body(spec, self.encoder.size + more, self.encoder.goal_size)

    def forward(self, observations: list[Tensor], more: list[Tensor]) -> Tensor:
        features = self.encoder(observations, len(observations[0])).beside(more)
        outputs: Tensor = self.body(features, None, 1)[0]
        return outputs


class LearnedSignal(nn.Module):
    """A signal's network, behind a normalizer of its own.

    Attributes:
        updates: How many it has made.
        demonstration: What GAIL compares steps with. It must be set before the first update.
    """

    network: SignalNetwork
    updates: Tensor
    demonstration: Demonstration

    def __init__(self, settings: RewardSignal, spec: NetworkSpec, gamma: float) -> None:
        super().__init__()
        self.spec, self.gamma, self.normalizer = spec, gamma, Normalizer(spec)
        self.register_buffer("updates", torch.tensor(0))
        new_encoder = partial(SignalEncoder, spec)
        match settings:
            case Curiosity():
                self.network = CuriosityNetwork(settings, new_encoder, spec.actions)
            case RND():
                self.network = RndNetwork(settings, new_encoder, rewards_arrival=False)
            case GAIL():
                self.network = GailNetwork(settings, new_encoder, spec.actions, self._shown)

    def rewards(self, batch: StepBatch) -> Tensor:
        """Return a reward for each step, times the strength."""
        rewards = self.network.rewards(self.steps(batch))
        # Before its first update, curiosity finds every step new.
        return rewards * (self.updates > 0) if self.network.name == "curiosity" else rewards

    def steps(self, batch: StepBatch) -> Steps:
        """Return a batch as the network takes it."""
        return Steps(
            self.normalizer(batch.sensors),
            flat_actions(self.spec.actions, batch.continuous, batch.discrete),
            batch.terminated.float()[:, None],
            self.normalizer(batch.next_sensors) if batch.next_sensors else [],
        )

    def _shown(self, count: int) -> Steps:
        size, device = len(self.demonstration.places), self.updates.device
        rows = torch.randint(size, [count], generator=self.network.generator, device=device)
        shown = as_tensors(take_rows(self.demonstration, as_array(rows)), device)
        actions = shown.continuous, shown.discrete
        return self.steps(StepBatch(shown.sensors, *actions, shown.terminated, None))


class RewardSignals:
    """The game's reward, and those that networks learn.

    Attributes:
        learned: By name.
        names: Of the value heads, in the order of every array here.
        gammas: Each head's discount.
        ignores_ends: True for a reward that goes on after an episode's end, as novelty does.
    """

    def __init__(self, gamma: float, strength: float, learned: Sequence[LearnedSignal]) -> None:
        """With a `strength` of 0 beside other signals, the game's reward has no head."""
        self._strengths = [strength] if strength or not learned else []
        self.learned = {each.network.name: each for each in learned}
        heads = {"extrinsic": (gamma, False)} if self._strengths else {}
        heads |= {n: (s.gamma, s.network.ignores_episode_ends) for n, s in self.learned.items()}
        self.names = tuple(heads)
        self.gammas = np.array([gamma for gamma, _ in heads.values()], np.float32)
        self.ignores_ends = np.array([ignores for _, ignores in heads.values()])
        self._optimizers = {n: Adam(s.named_parameters()) for n, s in self.learned.items()}

    def rewards(self, game_rewards: NDArray[Any], steps: StepBatch | None) -> NDArray[np.float32]:
        """Return (n, heads), times the strengths. `steps` is needed only if some are `learned`."""
        columns = [strength * game_rewards for strength in self._strengths]
        if steps:
            with torch.inference_mode():
                columns += [as_array(signal.rewards(steps)) for signal in self.learned.values()]
        return np.array(columns, np.float32).T

    def observe(self, sensors: tuple[Tensor, ...]) -> None:
        """Take new observations into the signals' own normalizers."""
        for signal in self.learned.values():
            signal.normalizer.update(sensors)

    def update(self, steps: StepBatch, values: MeanValues) -> None:
        """Let each network learn from a minibatch, and report its losses."""
        for name, signal in self.learned.items():
            loss, terms = signal.network.loss(signal.steps(steps))
            self._optimizers[name].minimize(loss, signal.network.settings.learning_rate)
            signal.updates += 1
            for key, value in terms.items():
                values.add(_TAGS[f"{name} {key}"], value.detach())

    def state(self) -> dict[str, Any]:
        """Return each network, with the data that describes it and with its optimizer."""
        return {
            name: {
                "spec": signal.spec.to_dict(),
                "weights": signal.state_dict(),
                "optimizer": self._optimizers[name].state(),
            }
            for name, signal in self.learned.items()
        }

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned for the same networks. Other signals stay new."""
        for name in self.learned.keys() & state.keys():
            self.learned[name].load_state_dict(state[name]["weights"])
            self._optimizers[name].load_state(state[name]["optimizer"])
