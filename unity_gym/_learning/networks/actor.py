"""The policy: one module with the inputs of Unity's model."""

from collections.abc import Sequence

from torch import Tensor, nn

from unity_gym._learning.networks.actions import GAUSSIAN_SCALE, ActionDistribution, ActionHead
from unity_gym._learning.networks.body import Body
from unity_gym._learning.networks.encoder import SensorEncoder
from unity_gym._learning.networks.normalizer import Normalizer
from unity_gym._learning.networks.spec import NetworkSpec


class Actor(nn.Module):
    """From sensors, masks and memories to a distribution of actions.

    Its normalizer is inside it, so that training, snapshots and export run the same code.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self.normalizer = Normalizer(spec)
        self.encoder = SensorEncoder(spec)
        self.body = Body(spec, self.encoder.size, self.encoder.goal_size)
        self.head = ActionHead(self.body.size, spec.actions, spec.squashed)

    def forward(
        self, sensors: Sequence[Tensor], masks: Tensor, memories: Tensor, sequence_length: int = 1
    ) -> tuple[ActionDistribution, Tensor]:
        """Return the policy for each row, and the memories after each sequence.

        Args:
            sensors: A batch for each sensor, as it is decoded. uint8 stands for its value / 255.
            masks: (n, choices), True where allowed, with the branches side by side.
            memories: (sequences, memory_size), from before each sequence's first row.
            sequence_length: How many rows each sequence has. They come sequence after sequence.
        """
        features = self.encoder(self.normalizer(sensors), len(masks))
        outputs, memories = self.body(features, memories, sequence_length)
        return self.head(outputs, masks), memories

    def update_normalizer(self, sensors: Sequence[Tensor]) -> None:
        """Take a batch into the running means and variances."""
        self.normalizer.update(sensors)

    def env_actions(self, continuous: Tensor) -> Tensor:
        """Return continuous actions as the game gets them, from -1 to 1."""
        if self.spec.squashed:
            return continuous.tanh()
        return continuous.clamp(-GAUSSIAN_SCALE, GAUSSIAN_SCALE) / GAUSSIAN_SCALE
