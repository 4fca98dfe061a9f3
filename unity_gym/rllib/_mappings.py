"""From agents' names to policies."""

import re


def policy_per_team(agent: str, episode: object = None, **_: object) -> str:
    """Map `Soccer_team1_3` to `Soccer_team1`, and `Walker_3` to `Walker`."""
    return re.sub(r'[<>:"/\\|?]', "_", prefix_of(agent))  # RLlib makes a folder of a policy's name


def policy_per_behavior(agent: str, episode: object = None, **_: object) -> str:
    """Map `Soccer_team1_3` to `Soccer`, and `Walker_3` to `Walker`."""
    return re.sub(r"_team-?\d+$", "", policy_per_team(agent))


def prefix_of(agent: str) -> str:
    """Return an agent's name without its number."""
    return agent.rpartition("_")[0]
