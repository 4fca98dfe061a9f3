"""An ONNX model as a policy, with each agent's memory."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from unity_gym._episodes import Decisions
from unity_gym._runner import PolicyBatch, Scene
from unity_gym._spaces import ActionFormat
from unity_gym._ticks import Actions, Observations
from unity_gym.onnx._model import Model, input_name
from unity_gym.onnx._own_agents import actions_for


class OnnxPolicy:
    """Runs a model in Unity's format 3, from Unity's trainer or from `export`. It needs no torch.

    Put it in `policies=` to drive agents that are not exposed, or pass `policy.act(env)` to
    `env.step`. Each agent's memory starts at zero with each episode. It pickles as its arguments.

    Args:
        path: The `.onnx` file.
        deterministic: Take the best action, where the model has outputs for that. False samples,
            as Unity does by default.

    Raises:
        ValueError: The file is no such model or, at a decision, it does not fit the behavior.
    """

    def __init__(self, path: str | os.PathLike[str], *, deterministic: bool = True) -> None:
        self._path = Path(path).expanduser().absolute()
        self._deterministic = deterministic
        self._model = Model.read(self._path)
        self._model.check_playable()
        # By slot, under whatever numbers those slots, so that envs can share one policy.
        self._memories: WeakKeyDictionary[Hashable, dict[int, NDArray[np.float32]]]
        self._memories = WeakKeyDictionary()

    def __call__(self, batch: PolicyBatch) -> Any:
        """Return the batch's actions, in its env's action space.

        A batch that you make yourself has the forms of an env without flatten options. To change
        an env's batch, use `dataclasses.replace`: edits in place are not seen.
        """
        if source := getattr(batch, "_source", None):
            decisions, rows, form = source
            actions = self._answer(decisions, rows, form.actions, batch.slots.tolist())
            return form.actions.to_batch(actions)
        seen, names = batch.observations, list(self._model.sensor_shapes)
        sensors = tuple(map(np.asarray, seen.values() if isinstance(seen, Mapping) else [seen]))
        if len(sensors) != len(names):
            raise ValueError(
                f"{self._model.label} takes {len(names)} sensors, and the batch has {len(sensors)}."
            )
        slots, masks = np.asarray(batch.slots).tolist(), np.asarray(batch.masks)
        actions = self._run(names, sensors, masks, self, slots, batch.episode_starts)
        return ActionFormat(self._model.actions).to_batch(actions)

    def act(self, env: Any) -> Any:
        """Return what to pass to `env.step`, for the agents that now ask. Call it once a step.

        `env` is any of this package's envs. The model reads the sensors and masks as Unity sent
        them, so flatten options and observation wrappers make no difference.
        """
        return actions_for(env, self._answer_own)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self._path, deterministic=self._deterministic), ()

    def __repr__(self) -> str:
        return f"OnnxPolicy({self._model.label}, deterministic={self._deterministic})"

    def _decide(self, decisions: Decisions) -> Actions:
        """Return an action for each of the decisions of one player, which no env drives."""
        return self._answer(decisions, list(range(len(decisions.slots))), self, decisions.slots)

    def _answer_own(self, scene: Scene, decisions: Decisions, rows: list[int]) -> Actions:
        # A reset may spend an episode's opening decision, so memories last only until the next.
        return self._answer(decisions, rows, scene.stretch, [decisions.slots[row] for row in rows])

    def _answer(
        self, decisions: Decisions, rows: list[int], owner: Hashable, slots: list[int]
    ) -> Actions:
        self._model.check_fits(decisions.behavior)
        names = [input_name(sensor) for sensor in decisions.behavior.sensors]
        sensors = tuple(sensor[rows] for sensor in decisions.observations)
        starts = np.isin(rows, decisions.starts)
        return self._run(names, sensors, decisions.masks[rows], owner, slots, starts)

    def _run(
        self,
        names: Sequence[str],
        sensors: Observations,
        masks: NDArray[np.bool_],
        owner: Hashable,
        slots: list[int],
        starts: NDArray[np.bool_],
    ) -> Actions:
        kept = self._memories.setdefault(owner, {})
        memories = np.zeros((len(slots), 1, self._model.memory_size), np.float32)
        for row, slot in enumerate(slots):
            if slot in kept and not starts[row]:
                memories[row] = kept[slot]
        actions, memories = self._model.decide(names, sensors, masks, memories, self._deterministic)
        if self._model.memory_size:
            kept.update(zip(slots, memories, strict=True))
        return actions
