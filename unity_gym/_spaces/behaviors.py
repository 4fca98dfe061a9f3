"""The spaces of a behavior, and which behaviors share them."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeAlias
from uuid import uuid4

from unity_gym._options import EnvOptions
from unity_gym._spaces.actions import ActionFormat
from unity_gym._spaces.observations import ObservationFormat
from unity_gym._specs import BehaviorSpec


@dataclass(frozen=True)
class BehaviorSpaces:
    """The spaces of a behavior, with their conversions."""

    behavior: BehaviorSpec  # the team whose sensors gave the keys
    observations: ObservationFormat
    actions: ActionFormat
    # Whose slots a batch has, also in another process, so that envs can share a policy.
    env_id: int = field(default=0, compare=False)


SpacesFactory: TypeAlias = Callable[[BehaviorSpec, EnvOptions], BehaviorSpaces]


def default_spaces(behavior: BehaviorSpec, options: EnvOptions) -> BehaviorSpaces:
    """Return spaces that follow Unity's sensors and actions, changed only by the options."""
    return BehaviorSpaces(
        behavior,
        ObservationFormat(behavior.sensors, flatten=bool(options.flatten_observations)),
        ActionFormat(behavior.actions, flatten_branches=options.flatten_branches),
    )


class SpaceCache:
    """One env's spaces. All teams of a behavior get the same object, through every relaunch."""

    def __init__(self, options: EnvOptions, factory: SpacesFactory) -> None:
        self._options = options
        self._factory = factory
        self._env_id = uuid4().int
        self._spaces: dict[Hashable, BehaviorSpaces] = {}

    def of(self, behavior: BehaviorSpec, known: Iterable[BehaviorSpec]) -> BehaviorSpaces:
        """Return the behavior's spaces. New ones take their keys from the lowest `known` team."""
        kind = behavior.name, behavior.layout
        if kind not in self._spaces:
            teams = [behavior, *(team for team in known if (team.name, team.layout) == kind)]
            made = self._factory(min(teams, key=lambda team: team.team), self._options)
            self._spaces[kind] = replace(made, env_id=self._env_id)
        return self._spaces[kind]
