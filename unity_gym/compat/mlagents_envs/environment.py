"""`UnityEnvironment`, over a `Simulation`."""

import errno
import os
from collections.abc import Mapping, Sequence

import numpy as np

from unity_gym import errors
from unity_gym._envs.direct_simulation import DirectSimulation
from unity_gym._envs.interface import NEWEST
from unity_gym._options import Build
from unity_gym._spaces.numbers import checked_choices, checked_floats
from unity_gym._ticks import Actions, Tick
from unity_gym.compat._launching import player_keywords, raising
from unity_gym.compat.mlagents_envs import exception
from unity_gym.compat.mlagents_envs._conversion import BehaviorConverter
from unity_gym.compat.mlagents_envs.base_env import (
    ActionTuple,
    BaseEnv,
    BehaviorMapping,
    BehaviorSpec,
    DecisionSteps,
    TerminalSteps,
)
from unity_gym.compat.mlagents_envs.exception import UnityActionException, UnityEnvironmentException
from unity_gym.side_channels import SideChannel

_EXCEPTIONS: dict[type[errors.UnityError], type[Exception]] = {
    errors.PlayerExitedError: exception.PlayerLeftException,
    errors.PlayerTimeoutError: exception.UnityTimeOutException,
    errors.ProtocolError: exception.UnityCommunicationException,
    errors.UnityError: UnityEnvironmentException,
}


class UnityEnvironment(BaseEnv):
    """Starts a player and connects to it. The scene begins at the first `reset()`.

    No engine settings are sent, unless one of `side_channels` sends them.

    Args:
        file_name: A build's path, `"builtin:NAME"`, or None to wait for Play in the Editor.
        worker_id: A number that is added to `base_port`.
        base_port: The port to listen on. By default, a build gets a free one and the Editor 5004.
        seed: The seed of the game.
        no_graphics: Whether to start without a window. Camera images are then blank.
        no_graphics_monitor: The same as `no_graphics`, but `worker_id` 0 keeps its window.
        timeout_wait: The seconds that the player may take to connect or to answer.
        additional_args: More command-line arguments for the player.
        side_channels: The side channels. Their messages are sent with the next step or reset.
        log_folder: The folder in which to keep the player's log.
        num_areas: The number of copies of the training area.

    Raises:
        UnityEnvironmentException: If the player cannot be started.
        UnityTimeOutException: If the player does not connect in time.
        UnityWorkerInUseException: If the port is in use.
    """

    API_VERSION = NEWEST
    DEFAULT_EDITOR_PORT = 5004
    BASE_ENVIRONMENT_PORT = 5005

    def __init__(
        self,
        file_name: Build = None,
        worker_id: int = 0,
        base_port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        no_graphics_monitor: bool = False,
        timeout_wait: float = 60,
        additional_args: Sequence[str] | None = None,
        side_channels: Sequence[SideChannel] | None = None,
        log_folder: str | os.PathLike[str] | None = None,
        num_areas: int = 1,
    ) -> None:
        is_headless = no_graphics or (no_graphics_monitor and worker_id != 0)
        options = player_keywords(file_name, worker_id, base_port, seed, is_headless)
        options |= {
            "timeout": timeout_wait,
            "args": additional_args or (),
            "side_channels": side_channels or (),
            "log_dir": log_folder,
            "num_areas": num_areas,
            "legacy_flags": False,
        }
        self.side_channels = list(side_channels or ())
        self._converters: dict[str, BehaviorConverter] = {}
        self._specs: dict[str, BehaviorSpec] = {}
        self._steps: dict[str, tuple[DecisionSteps, TerminalSteps]] = {}
        self._rows: dict[str, dict[int, int]] = {}  # of the deciding agents, by id
        self._actions: dict[str, Actions] = {}
        self._is_closed = False
        self._has_reset = False
        try:
            with raising(_EXCEPTIONS):
                self._simulation = DirectSimulation(file_name, defers_reset=True, **options)
        except UnityEnvironmentException as error:
            if _is_port_taken(error):
                raise exception.UnityWorkerInUseException(str(error)) from error.__cause__
            raise

    @property
    def behavior_specs(self) -> Mapping[str, BehaviorSpec]:
        """The behaviors that have reported, by a name such as `"Ball?team=0"`. Reset first."""
        return BehaviorMapping(self._specs)

    def reset(self) -> None:
        """Reset the scene. If the player has left, start a new one, or wait for Play."""
        with raising(_EXCEPTIONS, self._is_closed):
            self._show(self._simulation.reset())
        self._has_reset = True

    def step(self) -> None:
        """Send the actions, and wait until some agent requests a decision or ends its episode.

        Agents whose action was not set get zeros. Before the first reset, this calls `reset`.

        Raises:
            UnityEnvironmentException: If the player has exited, or the env is closed.
            UnityTimeOutException: If the player does not answer within `timeout_wait` seconds.
        """
        if not self._has_reset:
            self.reset()
            return
        with raising(_EXCEPTIONS, self._is_closed):
            self._show(self._simulation.step(self._actions))

    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        """Return what the agents of a behavior reported in the latest step.

        Args:
            behavior_name: A key of `behavior_specs`.

        Returns:
            The agents that request a decision, and the agents whose episode ended. One agent can be
            in both.

        Raises:
            UnityActionException: If there is no such behavior.
        """
        self._check_name(behavior_name)
        return self._steps[behavior_name]

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        """Set the actions of a behavior's agents for the next step.

        Args:
            behavior_name: A key of `behavior_specs`.
            action: A row for each agent in the behavior's `DecisionSteps`, in the same order.

        Raises:
            UnityActionException: If there is no such behavior, or the actions do not fit it.
        """
        self._check_name(behavior_name)
        rows = len(self._actions[behavior_name].continuous)
        self._actions[behavior_name] = self._checked(behavior_name, action, rows)

    def set_action_for_agent(self, behavior_name: str, agent_id: int, action: ActionTuple) -> None:
        """Set the action of one agent for the next step.

        Args:
            behavior_name: A key of `behavior_specs`.
            agent_id: The id of an agent in the behavior's `DecisionSteps`.
            action: An `ActionTuple` with one row.

        Raises:
            UnityActionException: If there is no such behavior, or the action does not fit it.
            IndexError: If the agent has not requested a decision.
        """
        self._check_name(behavior_name)
        own = self._checked(behavior_name, action, 1)
        if (row := self._rows[behavior_name].get(int(agent_id))) is None:
            raise IndexError(f"Agent {agent_id} of {behavior_name!r} has not requested a decision.")
        actions = self._actions[behavior_name]
        actions.continuous[row], actions.discrete[row] = own.continuous[0], own.discrete[0]

    def close(self) -> None:
        """End the player. Calling it again does nothing."""
        self._is_closed = True
        self._simulation.close()

    def _show(self, tick: Tick) -> None:
        for name, behavior in self._simulation.behaviors.items():
            if name not in self._converters or self._converters[name].behavior is not behavior:
                converter = BehaviorConverter(behavior, self._simulation.declares_channels_first)
                self._converters[name], self._specs[name] = converter, converter.spec
        for name in self._specs.keys() - self._simulation.behaviors.keys():  # of an earlier player
            for by_name in (self._specs, self._converters, self._steps, self._rows, self._actions):
                del by_name[name]
        for name, converter in self._converters.items():
            decisions, _ = self._steps[name] = converter.steps(tick.records.get(name))
            self._rows[name] = {agent: row for row, agent in enumerate(decisions.agent_id.tolist())}
            zeros = converter.spec.action_spec.empty_action(len(decisions))
            self._actions[name] = Actions(zeros.continuous, zeros.discrete)

    def _check_name(self, name: str) -> None:
        if name not in self._specs:
            advice = f"Use one of {list(self._specs)}." if self._has_reset else "Call reset()."
            raise UnityActionException(f"No behavior is called {name!r}. {advice}")

    def _checked(self, name: str, action: ActionTuple, rows: int) -> Actions:
        if not isinstance(action, ActionTuple):
            raise UnityActionException(f"The action must be an ActionTuple, not {action!r}.")
        spec = self._specs[name].action_spec
        sizes = np.array(spec.discrete_branches, np.int64)
        try:
            floats = checked_floats(action.continuous, (rows, spec.continuous_size))
            choices = checked_choices(action.discrete, (rows, len(sizes)), sizes)
        except ValueError as error:
            raise UnityActionException(f"{name!r}: {error}") from None
        return Actions(floats.copy(), choices.astype(np.int32))


def _is_port_taken(error: BaseException | None) -> bool:
    while error and not isinstance(error, OSError):
        error = error.__cause__
    return isinstance(error, OSError) and error.errno == errno.EADDRINUSE
