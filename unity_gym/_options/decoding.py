"""The options that say how a player's messages are read."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Literal

from typing_extensions import TypedDict

from unity_gym._checks import checked_choice, checked_integer, listed


class DecodingKeywords(TypedDict, total=False):
    """How a player's messages are read.

    Attributes:
        sensors: The sensors to decode, each by its name, key or position. A behavior that has none
            of them keeps all its sensors. Default: all.
        float_image_order: The order in which uncompressed images are sent: `"hwc"` (height, width,
            channel) or `"chw"`. Packages up to 4.0.0 send HWC, whatever shape they declare. Later
            packages are assumed to send CHW. Set it if the image of a custom sensor is scrambled.
            Default: by the package's version.
        uint8_cameras: `True` returns uncompressed camera images as uint8, like compressed ones. A
            pixel outside 0 to 1 is then a `SceneError`. A sensor counts as a camera if it has 3
            dimensions, gray or RGB frames, and no `GridSensor` in its name. `False` keeps the
            floats, and turns off the warning about them for Stable-Baselines3. Default: `None`,
            which keeps the floats.
        reset_on_done: Whether the game restarts an agent when its episode ends. It is for builds up
            to API-13, which do not report this. With `False`, the observation in the agent's last
            record is used as the final one. A dict sets it for each behavior. Default: `True`.
        max_message_bytes: The size of the largest message that is accepted from a player. Default:
            256 MiB.
        max_image_bytes: The largest size that one sensor's images in one tick may have after
            decoding. Default: 256 MiB.
    """

    sensors: str | int | Sequence[str | int] | None
    float_image_order: Literal["hwc", "chw"] | None
    uint8_cameras: bool | None
    reset_on_done: bool | Mapping[str, bool]
    max_message_bytes: int
    max_image_bytes: int


class DecodingOptions:
    """`DecodingKeywords`, checked and with their defaults."""

    def __init__(self, given: DecodingKeywords) -> None:
        self.sensors = listed("sensors", given.get("sensors"), str | numbers.Integral)
        order = given.get("float_image_order")
        self.float_image_order = checked_choice("float_image_order", order, None, "hwc", "chw")
        self.keeps_exact_gray = bool(given.get("keeps_exact_gray"))  # only `DirectSimulation` does
        as_uint8 = given.get("uint8_cameras")
        self.uint8_cameras = checked_choice("uint8_cameras", as_uint8, None, True, False)
        self.reset_on_done = choices = given.get("reset_on_done", True)
        for choice in choices.values() if isinstance(choices, Mapping) else [choices]:
            checked_choice("reset_on_done", choice, True, False)
        message_bytes = given.get("max_message_bytes", 256 * 2**20)
        self.max_message_bytes = checked_integer("max_message_bytes", message_bytes, 1)
        image_bytes = given.get("max_image_bytes", 256 * 2**20)
        self.max_image_bytes = checked_integer("max_image_bytes", image_bytes, 1)
