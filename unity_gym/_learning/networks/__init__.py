"""The networks of Unity's trainer: sensors are normalized and encoded, and a body feeds heads."""

from unity_gym._learning.networks.actions import ActionDistribution
from unity_gym._learning.networks.actor import Actor
from unity_gym._learning.networks.actor_critic import ActorCritic
from unity_gym._learning.networks.spec import Encoding, NetworkSpec, fitting_encoder

__all__ = [
    "ActionDistribution",
    "Actor",
    "ActorCritic",
    "Encoding",
    "NetworkSpec",
    "fitting_encoder",
]
