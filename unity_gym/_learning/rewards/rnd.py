"""RND, from Burda et al., "Exploration by Random Network Distillation"."""

from dataclasses import dataclass

from torch import Tensor

from unity_gym._learning.rewards.reward_signal import (
    NewEncoder,
    RewardSignal,
    SignalNetwork,
    Steps,
)


@dataclass(frozen=True, kw_only=True)
class RND(RewardSignal):
    """Random network distillation: rewards a step that leads to a rarely seen observation.

    Attributes:
        strength: The prediction's error is multiplied by this. Usual values are 0.001 to 0.1.
        learning_rate: The learning rate of the signal's own network. With a higher one, an
            observation stops being new sooner.
        hidden_units: The width of the layers that encode an observation.
        num_layers: The number of those layers.
    """

    learning_rate: float = 1e-4


class RndNetwork(SignalNetwork):
    """Learns the outputs of a fixed random network. Its error is large for new observations."""

    name = "rnd"
    ignores_episode_ends = True

    def __init__(self, settings: RND, new_encoder: NewEncoder, rewards_arrival: bool) -> None:
        """The paper rewards the step to a new observation, and Unity's trainer the step from it."""
        super().__init__(settings)
        self._rewards_arrival = rewards_arrival
        self.target = new_encoder(0).requires_grad_(False)
        self.predictor = new_encoder(0)

    def rewards(self, steps: Steps) -> Tensor:
        return self.settings.strength * self._errors(steps)

    def loss(self, steps: Steps) -> tuple[Tensor, dict[str, Tensor]]:
        loss = self._errors(steps).mean()
        return loss, {"loss": loss}

    def _errors(self, steps: Steps) -> Tensor:
        seen = steps.next_observations if self._rewards_arrival else steps.observations
        difference: Tensor = self.predictor(seen, []) - self.target(seen, [])
        return difference.square().sum(1)
