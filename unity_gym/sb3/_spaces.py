"""A behavior's sensors, masks and actions in the forms that Stable-Baselines3 can learn."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from unity_gym._options import EnvOptions
from unity_gym._reporting import Warnings
from unity_gym._spaces import ActionFormat, BehaviorSpaces, ObservationFormat
from unity_gym._specs import BehaviorSpec, SensorSpec, observes_nothing
from unity_gym.errors import SceneError

MASK_KEY, OBSERVATION_KEY = "action_mask", "observation"
# The shortest side of which a CNN's convolutions leave something. The stock CNN's limit decides
# what the spaces call an image. Stored models depend on both numbers.
SMALLEST_SIDE = {"stock CNN": 36, "UnityPolicy": 20}


def sb3_spaces(
    behavior: BehaviorSpec, flatten_observations: bool | None, flatten_branches: bool
) -> BehaviorSpaces:
    """Return the behavior's spaces. Without images, its sensors are flattened by default."""
    sensors = behavior.sensors
    not_images = [sensor for sensor in sensors if not _is_image(sensor)]
    if flatten_observations is None:
        flatten_observations = len(not_images) == len(sensors)
    empty = [sensor for sensor in sensors if not all(sensor.shape)]  # `predict` crashes on them
    observations = ObservationFormat(
        sensors,
        flatten=flatten_observations,
        as_floats=not_images,
        left_out=empty if len(empty) < len(sensors) else (),
    )
    actions = ActionFormat(behavior.actions, flatten_branches=flatten_branches, hybrid_as_box=True)
    return BehaviorSpaces(behavior, observations, actions)


def warn_of_float_cameras(behavior: BehaviorSpec, options: EnvOptions, warnings: Warnings) -> None:
    """Warn of a camera that stock policies would not give a CNN, unless the caller has chosen."""
    if options.has_chosen_camera_type or options.flatten_observations:
        return
    for sensor in behavior.sensors:
        if _is_image(sensor) and sensor.is_picture and sensor.dtype != np.uint8:
            warnings.once(
                "float camera",
                f"Sensor {sensor.key!r} may be a camera without compression, and the stock "
                "policies of Stable-Baselines3 use a CNN only for uint8 images. Make the env with "
                "uint8_cameras=True, or with False to keep the floats.",
            )


def _is_image(sensor: SensorSpec) -> bool:
    shape = sensor.shape
    return len(shape) == 3 and min(shape[:2]) >= SMALLEST_SIDE["stock CNN"] and shape[2] > 0


def require_observations(behavior: BehaviorSpec) -> None:
    """Raise `SceneError` if there is nothing for a network to take in."""
    if observes_nothing(behavior):
        raise SceneError(
            f"{behavior.key!r} has no sensor that sends anything, so Stable-Baselines3 has nothing "
            "to learn from. In Unity, give the agent a sensor or a Vector Observation Space Size."
        )


class VecMaskObservation(VecEnvWrapper):
    """Puts a `UnityVecEnv`'s action masks into its observations, where `"UnityPolicy"` reads them.

    An observation becomes a dict with the key `"action_mask"`: 1.0 where a choice is allowed. A Box
    goes under `"observation"`, and a Dict keeps its keys. `Trainer` does this by itself, so you
    need the wrapper only for an env of your own, such as that of an `EvalCallback`.

    Args:
        venv: A `UnityVecEnv`, or a wrapper of one.

    Raises:
        ValueError: The scene has a sensor with the name `"action_mask"`.
    """

    def __init__(self, venv: VecEnv) -> None:
        space = venv.observation_space
        parts = (
            list(space.items()) if isinstance(space, spaces.Dict) else [(OBSERVATION_KEY, space)]
        )
        if MASK_KEY in dict(parts):
            raise ValueError(f"A sensor is called {MASK_KEY!r} already. Rename it in Unity.")
        mask = spaces.Box(0, 1, venv.env_method("action_masks")[0].shape, np.float32)
        super().__init__(venv, spaces.Dict([*parts, (MASK_KEY, mask)]))

    def reset(self) -> Any:
        """Return the first observations, with their masks."""
        observations = self.venv.reset()
        return with_masks(observations, np.stack(self.venv.env_method("action_masks")))

    def step_wait(self) -> Any:
        """Return the step, with masks. A final observation allows every choice."""
        observations, rewards, dones, infos = self.venv.step_wait()
        masks = np.stack(self.venv.env_method("action_masks"))
        for info in infos:
            if (final := info.get("terminal_observation")) is not None:
                info["terminal_observation"] = with_masks(final, np.ones_like(masks[0]))
        return with_masks(observations, masks), rewards, dones, infos


def with_masks(observations: Any, masks: NDArray[np.bool_]) -> dict[str, Any]:
    """Return observations as `VecMaskObservation` gives them."""
    parts = observations if isinstance(observations, dict) else {OBSERVATION_KEY: observations}
    return {**parts, MASK_KEY: masks.astype(np.float32)}
