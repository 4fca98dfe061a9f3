"""Whether a player is launched with graphics."""

from collections.abc import Iterable

from unity_gym._connection.process import XVFB_ADVICE, can_show_graphics
from unity_gym._connection.session import PlayerLoss
from unity_gym._options import PlayerOptions
from unity_gym._reporting import Warnings, option_name
from unity_gym._specs import BehaviorSpec


class Graphics:
    """With `graphics=None`, they are off until the player shows a camera or dies as it starts.

    Attributes:
        headless_loss: How the player died without graphics, until it has started with them.
    """

    def __init__(self, options: PlayerOptions, is_ours_to_set: bool, warnings: Warnings) -> None:
        is_watched = options.graphics is None and options.render_mode == "human"
        self.is_on = is_ours_to_set and bool(options.graphics or is_watched)
        self.is_off = is_ours_to_set and not self.is_on
        self.headless_loss: PlayerLoss | None = None
        self._may_turn_on = self.is_off and options.graphics is None
        self._warnings = warnings

    def warn_if_no_display(self) -> None:
        """Warn before a launch with graphics that will have nothing to draw on."""
        if self.is_on and not can_show_graphics():
            message = f"Graphics are on, but there is no display. {XVFB_ADVICE}"
            self._warnings.once("graphics", message)

    def turn_on_for_cameras(self, behaviors: Iterable[BehaviorSpec]) -> bool:
        """Return whether a new player must be launched again, because it may have a camera."""
        cameras = [sensor.key for behavior in behaviors for sensor in behavior.cameras]
        if not (cameras and self._may_turn_on):
            return False
        if not self._turn_on():
            self._warnings.once(
                "graphics",
                f"Sensor {cameras[0]!r} may be a camera. A camera is blank without graphics, and "
                f"there is no display. {XVFB_ADVICE} If the sensor is not a camera, pass "
                f"{option_name('graphics', False)}.",
            )
        return self.is_on

    def turn_on_after(self, loss: PlayerLoss) -> bool:
        """Return whether to launch again, because a camera can crash a player without graphics."""
        if self._may_turn_on and self._turn_on():
            self.headless_loss = loss
        return self.headless_loss is not None

    def note_start(self) -> None:
        """Warn if it took graphics to start the player."""
        loss, self.headless_loss = self.headless_loss, None
        if loss:
            self._warnings.once(
                "headless",
                "The player died without graphics, so it was started again with graphics. To skip "
                f"the first launch, pass {option_name('graphics', True)}. On a server, that needs "
                f"Xvfb. {loss}",
            )

    def _turn_on(self) -> bool:
        if can_show_graphics():
            self.is_on, self.is_off, self._may_turn_on = True, False, False
        return self.is_on
