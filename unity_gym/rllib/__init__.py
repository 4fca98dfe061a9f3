"""The RLlib multi-agent env, and mappings from its agents to policies. They need the extra."""

from unity_gym.rllib._env import UnityMultiAgentEnv
from unity_gym.rllib._mappings import policy_per_behavior, policy_per_team

__all__ = ["UnityMultiAgentEnv", "policy_per_behavior", "policy_per_team"]

# RLlib's checkpoints name these, and must still open after private modules have moved.
UnityMultiAgentEnv.__module__ = __name__
policy_per_behavior.__module__ = policy_per_team.__module__ = __name__
