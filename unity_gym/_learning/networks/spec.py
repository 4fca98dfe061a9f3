"""A behavior's networks, described as data."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from unity_gym._specs import ActionSpec, SensorSpec

ImageEncoder: TypeAlias = Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"]
GoalConditioning: TypeAlias = Literal["hyper", "none"]

# Below these sides, an encoder's convolutions leave nothing.
SMALLEST_SIDES: Mapping[ImageEncoder, int] = {
    "simple": 20,
    "nature_cnn": 36,
    "resnet": 15,
    "match3": 5,
    "fully_connected": 1,
}
_LARGEST_BOARD = 24  # match3 has no stride, so its dense layer grows with an image's area
_BUFFER_PROPERTIES = (4, 1)  # Unity's flags: any number of rows, of plain values


@dataclass(frozen=True)
class Encoding:
    """How one sensor becomes features.

    Attributes:
        kind: `"vector"` flattens a sensor of any shape. `"entities"` attends to its rows. The
            others are the values of `vis_encode_type`, for an image.
        normalized: Whether each value is first scaled by its running mean and variance.
        size: How many features an image's encoder gives.
    """

    kind: Literal["vector", "entities"] | ImageEncoder = "vector"
    normalized: bool = False
    size: int = 0


@dataclass(frozen=True)
class NetworkSpec:
    """All that is needed to build a behavior's actor and critic.

    Features are joined in the order of the sensors, and those of all entities come last.

    Attributes:
        sensors: What the networks are given.
        actions: What the actor chooses.
        encodings: One for each sensor.
        hidden_units: The width of the dense layers.
        num_layers: How many dense layers there are. It may be 0.
        goal_conditioning_type: With `"hyper"`, goal sensors make the last dense layer's weights.
        memory_size: The size of the LSTM's hidden state and cell together, or 0 for no LSTM.
        memory_first: Whether the LSTM comes before the dense layers, and not after them.
        shared: What the critic takes from the actor beside its normalizer: nothing, the sensors'
            encoder, or the body too.
        squashed: Whether continuous actions are SAC's: the tanh of a Gaussian whose deviation
            depends on the state.
    """

    sensors: tuple[SensorSpec, ...]
    actions: ActionSpec
    encodings: tuple[Encoding, ...]
    hidden_units: int = 128
    num_layers: int = 2
    goal_conditioning_type: GoalConditioning = "hyper"
    memory_size: int = 0
    memory_first: bool = False
    shared: Literal["nothing", "encoder", "body"] = "nothing"
    squashed: bool = False

    @classmethod
    def for_sensors(
        cls,
        sensors: Sequence[SensorSpec],
        actions: ActionSpec,
        *,
        normalize: bool = False,
        hidden_units: int = 128,
        num_layers: int = 2,
        vis_encode_type: ImageEncoder = "simple",
        goal_conditioning_type: GoalConditioning = "hyper",
        memory_size: int = 0,
        shared_critic: bool = False,
        squashed: bool = False,
    ) -> "NetworkSpec":
        """Return the networks that Unity's trainer makes of these settings.

        Raises:
            ValueError: An image is too small for `vis_encode_type`.
        """
        encodings = []
        for sensor in sensors:
            if _is_image(sensor):
                _check_image(sensor, vis_encode_type, sensors)
                encodings.append(Encoding(vis_encode_type, size=hidden_units))
            elif is_buffer(sensor):
                encodings.append(Encoding("entities"))
            else:
                encodings.append(Encoding("vector", normalize))
        return cls(
            tuple(sensors),
            actions,
            tuple(encodings),
            hidden_units,
            max(1, num_layers),
            goal_conditioning_type,
            memory_size,
            shared="body" if shared_critic else "nothing",
            squashed=squashed,
        )

    @property
    def shared_critic(self) -> bool:
        """Whether the critic is only heads on the actor's body, and has no memory of its own."""
        return self.shared == "body"

    def to_dict(self) -> dict[str, Any]:
        """Return it as plain values, which `torch.load(weights_only=True)` accepts."""
        plain = asdict(self)
        for sensor in plain["sensors"]:
            sensor["dtype"] = sensor["dtype"].name
        return plain

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "NetworkSpec":
        """Return the spec that `to_dict` gave these values for."""
        sensors = ({**sensor, "dtype": np.dtype(sensor["dtype"])} for sensor in plain["sensors"])
        parts = {
            "sensors": tuple(SensorSpec(**sensor) for sensor in sensors),
            "actions": ActionSpec(**plain["actions"]),
            "encodings": tuple(Encoding(**encoding) for encoding in plain["encodings"]),
        }
        return cls(**{**plain, **parts})


def fitting_encoder(sensors: Sequence[SensorSpec]) -> ImageEncoder:
    """Return a `vis_encode_type` that suits all the images among these sensors."""
    sides = [side for sensor in sensors if _is_image(sensor) for side in sensor.shape[:2]]
    is_board = max(sides, default=0) <= _LARGEST_BOARD
    choices: list[ImageEncoder] = ["simple", "match3" if is_board else "resnet", "fully_connected"]
    return next(kind for kind in choices if all(side >= SMALLEST_SIDES[kind] for side in sides))


def _is_image(sensor: SensorSpec) -> bool:
    return len(sensor.shape) == 3 and all(sensor.shape)


def is_buffer(sensor: SensorSpec) -> bool:
    """Tell whether a sensor has any number of rows, in any order."""
    is_table = len(sensor.shape) == 2 and all(sensor.shape)
    return is_table and sensor.dimension_properties == _BUFFER_PROPERTIES


def _check_image(image: SensorSpec, kind: ImageEncoder, sensors: Sequence[SensorSpec]) -> None:
    (height, width, _), smallest = image.shape, SMALLEST_SIDES[kind]
    if min(height, width) < smallest:
        raise ValueError(
            f"The sensor {image.key!r} is {width} by {height}, and vis_encode_type {kind!r} needs "
            f"at least {smallest} by {smallest}. Under network_settings, set vis_encode_type: "
            f"{fitting_encoder(sensors)}, or make the sensor larger."
        )
