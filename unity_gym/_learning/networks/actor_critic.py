"""An actor with a critic of states, as PPO trains them."""

from collections.abc import Sequence

from torch import Tensor, nn

from unity_gym._learning.networks.actions import ActionDistribution
from unity_gym._learning.networks.actor import Actor
from unity_gym._learning.networks.body import Body
from unity_gym._learning.networks.encoder import SensorEncoder
from unity_gym._learning.networks.layers import value_heads
from unity_gym._learning.networks.spec import NetworkSpec


class Critic(nn.Module):
    """The parts of a critic that it does not share with its actor.

    Attributes:
        encoder: Its own, or None.
        body: Its own, or None.
        heads: Gives a value for each reward signal.
    """

    def __init__(self, actor: Actor, heads: int) -> None:
        super().__init__()
        spec, size, goal_size = actor.spec, actor.encoder.size, actor.encoder.goal_size
        self.encoder = SensorEncoder(spec) if spec.shared == "nothing" else None
        self.body = None if spec.shared_critic else Body(spec, size, goal_size)
        self.heads = value_heads(actor.body.size, heads)


class ActorCritic(nn.Module):
    """An actor and its critic, which both read the actor's normalizer.

    Arguments are as for `Actor`. Values are (n, heads), in the order of `value_names`.
    """

    def __init__(self, spec: NetworkSpec, value_names: Sequence[str]) -> None:
        super().__init__()
        self.spec, self.value_names = spec, tuple(value_names)
        self.actor = Actor(spec)
        self.critic = Critic(self.actor, len(value_names))

    def values(
        self, sensors: Sequence[Tensor], memories: Tensor, sequence_length: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Return the values, and the critic's memories after each sequence."""
        actor, critic = self.actor, self.critic
        rows = len(memories) * sequence_length
        features = (critic.encoder or actor.encoder)(actor.normalizer(sensors), rows)
        outputs, memories = (critic.body or actor.body)(features, memories, sequence_length)
        return critic.heads(outputs), memories

    def evaluate(
        self,
        sensors: Sequence[Tensor],
        masks: Tensor,
        memories: Tensor,
        critic_memories: Tensor,
        sequence_length: int = 1,
    ) -> tuple[ActionDistribution, Tensor]:
        """Return the policy and the values. What they share runs once, on the actor's memories."""
        actor, critic = self.actor, self.critic
        floats = actor.normalizer(sensors)
        features = actor.encoder(floats, len(masks))
        outputs, _ = actor.body(features, memories, sequence_length)
        distribution = actor.head(outputs, masks)
        if critic.encoder is not None:
            features = critic.encoder(floats, len(masks))
        if critic.body is not None:
            outputs, _ = critic.body(features, critic_memories, sequence_length)
        return distribution, critic.heads(outputs)

    def update_normalizer(self, sensors: Sequence[Tensor]) -> None:
        """Take a batch into the running means and variances."""
        self.actor.update_normalizer(sensors)
