"""Which behaviors share their spaces."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from unity_gym._options import EnvOptions
from unity_gym._spaces.actions import ActionFormat
from unity_gym._spaces.observations import ObservationFormat
from unity_gym._specs import BehaviorSpec


@dataclass(frozen=True)
class Format:
    """The spaces of a behavior, with their conversions."""

    behavior: BehaviorSpec  # the team whose sensors gave the keys
    observations: ObservationFormat
    actions: ActionFormat


class Formats:
    """One env's formats. All teams of a behavior get the same object, through every relaunch."""

    def __init__(self, options: EnvOptions, *, for_sb3: bool = False) -> None:
        self._options = options
        self._for_sb3 = for_sb3
        self._formats: dict[Hashable, Format] = {}

    def of(self, behavior: BehaviorSpec, known: Iterable[BehaviorSpec]) -> Format:
        """Return the behavior's format. A new one takes its keys from the lowest `known` team."""
        kind = behavior.name, behavior.layout
        if kind not in self._formats:
            teams = [behavior, *(team for team in known if (team.name, team.layout) == kind)]
            lowest = min(teams, key=lambda team: team.team)
            options, for_sb3 = self._options, self._for_sb3
            self._formats[kind] = Format(
                lowest,
                ObservationFormat(
                    lowest.sensors, flatten=options.flatten_observations, for_sb3=for_sb3
                ),
                ActionFormat(
                    lowest.actions, flatten_branches=options.flatten_branches, for_sb3=for_sb3
                ),
            )
        return self._formats[kind]
