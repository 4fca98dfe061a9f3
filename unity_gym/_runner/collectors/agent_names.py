"""The names that PettingZoo knows agents by."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gymnasium import Space

from unity_gym._runner.collectors.collector import PlayerAgents
from unity_gym._spaces import BehaviorSpaces
from unity_gym._specs import BehaviorSpec, split_key


class AgentIdentity(NamedTuple):
    """Who an agent is in Unity, as of the start of its latest episode.

    Attributes:
        behavior: The behavior's name, without the team.
        team: Its team, or 0 in builds that have none.
        group: Unity's id for its multi-agent group, or 0 for none.
        slot: A number for the agent that does not change, and is unique across players.
    """

    behavior: str
    team: int
    group: int
    slot: int


class AgentNames:
    """Every name that one env has given out, through all its resets and relaunches."""

    def __init__(self) -> None:
        self.in_order: list[str] = []
        self.observation_spaces: dict[str, Space[Any]] = {}
        self.action_spaces: dict[str, Space[Any]] = {}
        self._identities: dict[str, AgentIdentity] = {}
        self._spaces: dict[tuple[str, int], BehaviorSpaces] = {}  # by behavior and team
        self._prefixes: dict[str, str] = {}  # by behavior key

    def give(self, agents: PlayerAgents, slot: int, number: int) -> str:
        """Return the name for the agent that holds a slot."""
        state = agents.episodes.slots[slot]
        behavior, keys = state.behavior, agents.tick.behavior_keys
        if behavior.key not in self._prefixes:
            self._prefixes[behavior.key] = self._new_prefix(behavior, keys)
        name = f"{self._prefixes[behavior.key]}_{number}"
        if name not in self._identities:
            self.in_order.append(name)
        self._identities[name] = AgentIdentity(behavior.name, behavior.team, state.group, slot)
        spaces = self._spaces[behavior.name, behavior.team] = agents.spaces_of(behavior)
        self.observation_spaces[name] = spaces.observations.space
        self.action_spaces[name] = spaces.actions.space
        return name

    def identity_of(self, name: str) -> AgentIdentity:
        """Return who has this name, or raise `ValueError`."""
        if name not in self._identities:
            newest = ", ".join(map(repr, self.in_order[-12:]))
            raise ValueError(
                f"No agent has ever been called {name!r}. The newest names in possible_agents are "
                f"{newest}. An agent gets its name at its first decision."
            )
        return self._identities[name]

    def spaces_of(self, name: str) -> BehaviorSpaces:
        """Return the spaces that go with this name, or raise `ValueError`."""
        identity = self.identity_of(name)
        return self._spaces[identity.behavior, identity.team]

    def _new_prefix(self, behavior: BehaviorSpec, keys: Iterable[str]) -> str:
        teams = sum(split_key(key)[0] == behavior.name for key in keys)
        prefix = f"{behavior.name}_team{behavior.team}" if teams > 1 else behavior.name
        while prefix in self._prefixes.values():  # a behavior may itself be called "Red_team1"
            prefix += "_"
        return prefix
