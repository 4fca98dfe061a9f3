"""What `UnityToGymWrapper` does in both its forms: for old Gym, and for Gymnasium."""

import itertools
import warnings
from typing import Any, Literal

import gymnasium
import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from unity_gym.compat._wrapper_actions import action_space_of, as_row
from unity_gym.compat.mlagents_envs.base_env import (
    ActionSpec,
    BaseEnv,
    DecisionSteps,
    TerminalSteps,
)
from unity_gym.errors import UnityWarning


class UnityGymException(Exception):
    """The scene does not fit the wrapper, or the episode has ended."""


class ActionFlattener:
    """Gives a number to each combination of the branches' choices.

    Args:
        branched_action_space: The size of each branch. The last branch changes fastest.
    """

    def __init__(self, branched_action_space: tuple[int, ...]) -> None:
        combinations = itertools.product(*map(range, branched_action_space))
        self.action_lookup = dict(enumerate(map(list, combinations)))
        self.action_space: Any = gymnasium.spaces.Discrete(len(self.action_lookup))

    def lookup_action(self, action: int) -> list[int]:
        """Return the choice of each branch for the combination with this number."""
        return self.action_lookup[int(action)]


class SingleAgentWrapper:
    """Gives a scene with one agent the API of Gym. `UnityToGymWrapper` has the arguments."""

    _spaces: Any = gymnasium.spaces
    spec: Any = None
    reward_range = (-np.inf, np.inf)

    def __init__(
        self,
        unity_env: BaseEnv,
        uint8_visual: bool = False,
        flatten_branched: bool = False,
        allow_multiple_obs: bool = False,
        action_space_seed: int | None = None,
    ) -> None:
        self._env = unity_env
        self.uint8_visual, self._gives_list = uint8_visual, allow_multiple_obs
        self.visual_obs: NDArray[Any] | None = None
        self.game_over = False
        if not unity_env.behavior_specs:
            unity_env.step()
        if len(names := list(unity_env.behavior_specs)) != 1:
            raise UnityGymException(
                f"The wrapper takes one behavior, and the scene has {names}. Use "
                "unity_gym.UnityEnv, and choose one with behavior=."
            )
        self.name = names[0]
        self.group_spec = unity_env.behavior_specs[self.name]
        actions = self.group_spec.action_spec
        self.action_size = actions.discrete_size or actions.continuous_size
        flattens = flatten_branched and actions.is_discrete()
        self._flattener = ActionFlattener(actions.discrete_branches) if flattens else None
        self.action_space = self._action_space(actions)
        self.action_space.seed(action_space_seed)
        self.observation_space = self._observation_space()
        self._reset()

    def _reset(self) -> tuple[Any, dict[str, Any]]:
        self._env.reset()
        while not len(decisions := self._steps()[0]):
            self._env.step()
        self.game_over = False
        return self._observation(decisions), {"step": decisions}

    def _step(self, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        if self.game_over:
            raise UnityGymException("The episode has ended. Call reset() before step().")
        action = self._flattener.lookup_action(action) if self._flattener else action
        self._env.set_actions(self.name, as_row(self.group_spec.action_spec, action))
        while True:
            self._env.step()
            decisions, terminals = self._steps()
            if decisions or terminals:
                break
        self.game_over = len(terminals) > 0
        steps = terminals if self.game_over else decisions
        return self._observation(steps), steps.reward[0], self.game_over, {"step": steps}

    def render(self, mode: str = "rgb_array") -> NDArray[Any] | None:
        """Return the first image of the latest observation, or None if there is none."""
        return self.visual_obs

    def close(self) -> None:
        """End the player."""
        self._env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> Literal[False]:
        self.close()
        return False

    def _steps(self) -> tuple[DecisionSteps, TerminalSteps]:
        decisions, terminals = self._env.get_steps(self.name)
        if (count := max(len(decisions), len(set(terminals)))) > 1:
            raise UnityGymException(
                f"The wrapper takes one agent, and the scene has {count}. "
                "Use unity_gym.UnityVectorEnv for several agents."
            )
        return decisions, terminals

    def _observation_space(self) -> Any:
        spaces = self._spaces
        shapes = [sensor.shape for sensor in self.group_spec.observation_specs]
        high, dtype = (255, np.uint8) if self.uint8_visual else (1, np.float32)
        parts = [spaces.Box(0, high, shape, dtype) for shape in shapes if len(shape) == 3]
        if size := sum(shape[0] for shape in shapes if len(shape) == 1):
            parts.append(spaces.Box(-np.inf, np.inf, (size,), np.float32))
        if not parts:
            raise UnityGymException(
                "The wrapper needs an image or a vector observation, and the agent has none. Use "
                "unity_gym.UnityEnv for other sensors."
            )
        if any(len(shape) == 2 for shape in shapes) or (len(parts) > 1 and not self._gives_list):
            warnings.warn(
                f"The observation leaves out some of the sensors, whose shapes are {shapes}. "
                "Pass allow_multiple_obs=True to get all images and vectors, or use "
                "unity_gym.UnityEnv to get every sensor.",
                UnityWarning,
                stacklevel=3,
            )
        return spaces.Tuple(parts) if self._gives_list else parts[0]

    def _observation(self, steps: DecisionSteps | TerminalSteps) -> Any:
        sensors: list[NDArray[Any]] = [sensor[0] for sensor in steps.obs]
        parts = [sensor for sensor in sensors if sensor.ndim == 3]
        if self.uint8_visual:
            parts = [np.rint(image.clip(0, 1) * 255).astype(np.uint8) for image in parts]
        self.visual_obs = parts[0] if parts else None
        if vectors := [sensor for sensor in sensors if sensor.ndim == 1 and sensor.size]:
            parts.append(np.concatenate(vectors))
        return parts if self._gives_list else parts[0]

    def _action_space(self, spec: ActionSpec) -> Any:
        if not (spec.is_continuous() or spec.is_discrete()):
            raise UnityGymException(
                f"The wrapper takes continuous or discrete actions, and the agent has {spec}. "
                "Use unity_gym.UnityEnv, which takes both at once."
            )
        if self._flattener:
            return self._spaces.Discrete(len(self._flattener.action_lookup))
        return action_space_of(spec, self._spaces)
