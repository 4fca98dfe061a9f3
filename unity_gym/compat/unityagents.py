"""The API of `unityagents` 0.4, which Udacity's projects use, for builds of any generation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import errors
from unity_gym._envs.direct_simulation import DirectSimulation
from unity_gym._options import Build
from unity_gym._spaces.numbers import as_numbers
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Tick
from unity_gym.compat._brains import (
    BrainInfo,
    BrainParameters,
    Rounds,
    Row,
    brain_info,
    brain_parameters,
)
from unity_gym.compat._launching import player_keywords, raising

__all__ = [
    "AllBrainInfo",
    "BrainInfo",
    "BrainParameters",
    "UnityActionException",
    "UnityEnvironment",
    "UnityEnvironmentException",
    "UnityException",
    "UnityTimeOutException",
]

AllBrainInfo = dict[str, BrainInfo]


class UnityException(Exception):
    """The base class of this module's exceptions."""


class UnityEnvironmentException(UnityException):
    """The player could not be started, has left, or is closed, or a parameter is unknown."""


class UnityActionException(UnityException):
    """An action is wrong, or came before the first reset."""


class UnityTimeOutException(UnityException):
    """The player did not connect or answer in time."""


_EXCEPTIONS: dict[type[errors.UnityError], type[Exception]] = {
    errors.PlayerTimeoutError: UnityTimeOutException,
    errors.UnityError: UnityEnvironmentException,
}


class UnityEnvironment:
    """Starts a player. In a current build, a brain is a behavior with all its teams.

    Args:
        file_name: A build's path, `"builtin:NAME"`, or None to wait for Play in the Editor.
        worker_id: A number that is added to `base_port`.
        base_port: The port to listen on. By default, a build gets a free one and the Editor 5004.
        curriculum: Must be None. Give a lesson's parameters to `reset` as `config`.
        seed: The seed of the game.
        docker_training: Ignored: a virtual display is started whenever one is needed.
        no_graphics: Whether to start without a window. Camera images are then blank.

    Attributes:
        brains: The `BrainParameters` by name. In a current build, a brain appears only after one
            of its agents has reported.
        global_done: Whether the whole scene ended in the last step. None before the first reset.

    Raises:
        UnityEnvironmentException: If the player cannot be started, or `curriculum` is given.
        UnityTimeOutException: If the player does not connect in time.
    """

    def __init__(
        self,
        file_name: Build = None,
        worker_id: int = 0,
        base_port: int | None = None,
        curriculum: None = None,
        seed: int = 0,
        docker_training: bool = False,
        no_graphics: bool = False,
    ) -> None:
        if curriculum is not None:
            raise UnityEnvironmentException(
                "Curriculum files are not read. Give each lesson's parameters to reset(config=...)."
            )
        self.brains: dict[str, BrainParameters] = {}
        self.global_done: bool | None = None
        self._behaviors: dict[str, BehaviorSpec] = {}  # one of each brain's teams
        self._names: dict[str, str] = {}  # by behavior key
        self._rows: dict[str, list[Row]] = {}
        self._is_closed = False
        options = player_keywords(file_name, worker_id, base_port, seed, no_graphics)
        with raising(_EXCEPTIONS):
            self._simulation = DirectSimulation(file_name, **options)
        self._note_brains()

    @property
    def brain_names(self) -> list[str]:
        """The names of all brains, in the build's order."""
        return list(self.brains)

    @property
    def external_brain_names(self) -> list[str]:
        """The brains that take their actions from Python."""
        controlled = {self._names.get(key) for key in self._simulation.behaviors}
        return [name for name in self.brains if name in controlled]

    @property
    def number_brains(self) -> int:
        """How many `brain_names` there are."""
        return len(self.brains)

    @property
    def number_external_brains(self) -> int:
        """How many `external_brain_names` there are."""
        return len(self.external_brain_names)

    def reset(
        self, train_mode: bool = True, config: Mapping[str, float] | None = None, lesson: Any = None
    ) -> AllBrainInfo:
        """Reset the scene.

        Args:
            train_mode: True runs the game fast, and False runs it in real time.
            config: Environment parameters to set, by name.
            lesson: Ignored, because there is no curriculum.

        Returns:
            A `BrainInfo` for each brain, by name.

        Raises:
            UnityEnvironmentException: If a parameter is wrong, or the env is closed.
        """
        with raising(_EXCEPTIONS, self._is_closed):
            try:
                self._simulation.set_parameters(config or {})
            except ValueError as error:
                raise UnityEnvironmentException(str(error)) from None
            self._simulation.set_real_time(not train_mode)
            self._rounds, self._reported_rounds = Rounds(), Rounds()
            return self._next_round(self._simulation.reset())

    def step(
        self, vector_action: Any = None, memory: Any = None, text_action: Any = None
    ) -> AllBrainInfo:
        """Send an action for each agent in the last `BrainInfo`, and wait for the next ones.

        Each argument has the values of a brain's agents in order, in any shape. With several
        external brains, it is a dict by brain name.

        Args:
            vector_action: The actions. A brain that is left out gets zeros.
            memory: The memories of the agents, for builds up to API-11.
            text_action: A string for each agent, or one for all, for API-3 to API-11.

        Returns:
            A `BrainInfo` for each brain, by name.

        Raises:
            UnityActionException: If an action is wrong, or `reset` has not been called.
            UnityEnvironmentException: If the player has exited, or the env is closed.
            UnityTimeOutException: If the player does not answer in time.
        """
        with raising(_EXCEPTIONS, self._is_closed):
            if self.global_done is None:
                raise UnityActionException("Call reset() before step().")
            given = {"vector": vector_action, "memories": memory, "text": text_action}
            actions: dict[str, dict[str, Any]] = {}
            try:
                for part, values in given.items():
                    for name, own in self._by_brain(values).items():
                        self._add_actions(actions, name, part, own)
                tick = self._simulation.step(actions)
            except ValueError as error:
                raise UnityActionException(str(error)) from error
            return self._next_round(tick)

    def close(self) -> None:
        """End the player. Calling it again does nothing."""
        self._is_closed = True
        self._simulation.close()

    def _note_brains(self) -> None:
        behaviors = {key: (behavior, 1) for key, behavior in self._simulation.behaviors.items()}
        for key, (behavior, stack) in (self._simulation.brains() or behaviors).items():
            if key not in self._names:
                team = self._behaviors.get(behavior.name, behavior)
                name = self._names[key] = behavior.name if team.layout == behavior.layout else key
                self._behaviors.setdefault(name, behavior)
                self.brains.setdefault(name, brain_parameters(name, behavior, stack))

    def _next_round(self, tick: Tick) -> AllBrainInfo:
        self.global_done = tick.scene_done
        while not (rows := self._rounds.advance(tick)) and not tick.reports:
            tick = self._simulation.step()
            self.global_done |= tick.scene_done
        rows += self._reported_rounds.advance(replace(tick, records=tick.reports))
        self._note_brains()
        self._rows = {name: [] for name in self.brains}
        for row in rows:
            self._rows[self._names[row.key]].append(row)
        return {name: brain_info(self._behaviors[name], own) for name, own in self._rows.items()}

    def _by_brain(self, values: Any) -> Mapping[str, Any]:
        if values is None:
            return {}
        names = self.external_brain_names
        if not isinstance(values, Mapping):
            if len(names) != 1:
                raise ValueError(f"Give a dict by brain name: the external brains are {names}.")
            return {names[0]: values}
        if unknown := values.keys() - set(names):
            raise ValueError(f"No external brain is called {unknown.pop()!r}. Use one of {names}.")
        return {name: own for name, own in values.items() if own is not None}

    def _add_actions(self, actions: dict[str, Any], name: str, part: str, values: Any) -> None:
        """Put one brain's values under its teams' keys, in the order of Unity's records."""
        rows, spec = self._rows[name], self._behaviors[name].actions
        width = spec.continuous + len(spec.branches)
        flat: NDArray[Any]
        if part == "text":
            flat = np.array(values, object).ravel()
        else:
            flat = as_numbers(values, f"the values for {name!r}").astype(np.float64).ravel()
        if not flat.size and (part != "vector" or not rows):
            return
        if part == "text":
            flat = flat.repeat(len(rows)) if isinstance(values, str) else flat
            width = 1
        elif part == "memories":
            width = max(1, flat.size // max(1, len(rows)))
        if flat.size != len(rows) * width:
            raise ValueError(
                f"{name!r} has {len(rows)} agents, which take {width} values each, but you gave "
                f"{flat.size} in all."
            )
        table = flat if part == "text" else flat.reshape(len(rows), width)
        for key in {row.key for row in rows if row.record is not None}:
            deciding = [
                (row.record, place)
                for place, row in enumerate(rows)
                if row.key == key and row.record is not None
            ]
            own = table[[place for _, place in sorted(deciding)]]
            zeros = np.zeros((len(own), spec.continuous + len(spec.branches)))
            vector = own if part == "vector" else zeros
            parts = actions.setdefault(
                key,
                {
                    "continuous": vector[:, : spec.continuous],
                    "discrete": vector[:, spec.continuous :],
                },
            )
            if part != "vector":
                parts[part] = own
