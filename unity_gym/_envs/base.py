"""What every env class offers, whichever API it serves."""

from collections.abc import Mapping

from unity_gym._runner import Fleet
from unity_gym._simulation import Resource
from unity_gym._summary import Summary
from unity_gym.side_channels._parameters import Parameter


class BaseEnv(Resource):
    """Parameters, statistics and closing."""

    _fleet: Fleet

    def set_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        """Set environment parameters, to numbers or samplers, as a curriculum does.

        They travel to every player with the next step, reset nothing, and survive relaunches.
        """
        self._fleet.set_parameters(parameters)

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the statistics that the game has sent since the last call, by name.

        Each player keeps the newest 10,000 values of each of 1,000 names.
        """
        return self._fleet.pop_stats()

    def close(self) -> None:
        """End the players that this env started. Calling it again does nothing."""
        self._fleet.close()

    def _summary(self) -> Summary | None:
        return self._fleet.summary(type(self).__name__) if hasattr(self, "_fleet") else None
