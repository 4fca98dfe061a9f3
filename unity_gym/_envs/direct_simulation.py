"""What `unity_gym.compat` needs of a player, beyond `Simulation`."""

from typing_extensions import Unpack

from unity_gym._connection.protocol.generations import is_before_package
from unity_gym._connection.protocol.sensors import declares_channels_first
from unity_gym._envs.simulation import Simulation
from unity_gym._options import Build, SimulationKeywords
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym._ticks import Tick
from unity_gym.side_channels._engine import REAL_TIME, TRAINING


class DirectSimulation(Simulation):
    """A simulation that leaves to its caller what Unity's own clients leave to theirs.

    With `defers_reset`, the constructor stops after the handshake and no engine settings are sent.
    Builds before protocol 1.0.0 start as usual. From then on, a gray image is floats, not rounded.
    """

    def __init__(
        self, build: Build, *, defers_reset: bool = False, **options: Unpack[SimulationKeywords]
    ) -> None:
        self._open(build, {**options, "defers_reset": defers_reset, "keeps_exact_gray": True})

    def reset(self, *, seed: int | None = None) -> Tick:
        """Reset the scene, and return its first tick, also from a player that is new."""
        tick = super().reset(seed=seed)
        return super().reset() if self._driver.codec.is_reset_deferred else tick

    def set_real_time(self, is_real_time: bool) -> None:
        """From the next reset on, run at the speed for watching, or at that for training."""
        self._driver.set_engine(REAL_TIME if is_real_time else TRAINING)

    def brains(self) -> dict[str, tuple[BehaviorSpec, int]]:
        """Return all brains of a build up to API-11, each with the frames in its vector."""
        return self._driver.codec.brains()

    def declares_channels_first(self, sensor: SensorSpec) -> bool:
        """Return whether the build declares this sensor as channel, height, width."""
        by_default = not is_before_package(self.package_version, 3)
        is_image = len(sensor.shape) == 3
        return is_image and declares_channels_first(sensor.dimension_properties, by_default)
