"""`UnityToGymWrapper`, with the `reset` and the four-part `step` of Gym before 0.26."""

import warnings
from importlib.util import find_spec
from typing import Any

from typing_extensions import Self

from unity_gym.compat._single_agent import ActionFlattener, SingleAgentWrapper, UnityGymException
from unity_gym.errors import UnityWarning

__all__ = ["ActionFlattener", "UnityGymException", "UnityToGymWrapper"]

if find_spec("gym"):
    from gym import Env as _Env
    from gym import spaces as _spaces
else:
    from gymnasium import spaces as _spaces

    _Env = object


class UnityToGymWrapper(SingleAgentWrapper, _Env):  # type: ignore[misc]
    """Gives a scene with one agent the API of old Gym.

    Where the `gym` package is installed, it is a `gym.Env` with Gym's spaces. Otherwise its spaces
    are Gymnasium's. `install(gymnasium=True)` gives a `gymnasium.Env` in its place.

    Args:
        unity_env: The `UnityEnvironment` to wrap. Closing the wrapper closes it too.
        uint8_visual: Whether images are integers from 0 to 255, instead of floats from 0 to 1.
        flatten_branched: Whether to join several branches into one `Discrete` space.
        allow_multiple_obs: Whether the observation is a list: each image, and then all vectors
            joined. Otherwise, it is only the first item of that list.
        action_space_seed: The seed for `action_space.sample()`.

    Raises:
        UnityGymException: If the scene has several agents or behaviors, or the agent has both
            continuous and discrete actions, or it has no image and no vector.
    """

    _spaces = _spaces
    metadata = {"render.modes": ["rgb_array"]}  # noqa: RUF012

    @property
    def unwrapped(self) -> Self:
        """This wrapper, which is the innermost Gym env."""
        return self

    def reset(self) -> Any:
        """Reset the scene, and return the first observation."""
        return self._reset()[0]

    def step(self, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        """Send an action, and wait until the agent requests a decision or its episode ends.

        Args:
            action: An action from `action_space`.

        Returns:
            The observation, the reward without the group reward, `done`, and an info dict.
            `info["step"]` has the agent's `DecisionSteps` or `TerminalSteps`.

        Raises:
            UnityGymException: If the episode has ended. Call `reset` first.
        """
        return self._step(action)

    def seed(self, seed: Any = None) -> None:
        """Warn that Unity takes a seed only as it starts."""
        message = "seed() cannot seed the game. Give the seed to UnityEnvironment."
        warnings.warn(message, UnityWarning, stacklevel=2)
