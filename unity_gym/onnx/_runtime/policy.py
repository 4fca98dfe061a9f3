"""An ONNX model as a policy, with each agent's memory."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from unity_gym._envs.base_env import BaseEnv, Chooser
from unity_gym._files import absolute_path
from unity_gym._runner.batches import PolicyBatch, raw_decisions
from unity_gym._runner.episodes import DecisionBatch
from unity_gym._spaces import ActionFormat, no_op
from unity_gym._specs import ActionSpec
from unity_gym._ticks import Actions, Observations, joined_actions
from unity_gym.onnx._runtime.model import Model, input_name


class _Memory(NamedTuple):
    values: NDArray[np.float32]
    reset_count: int


class OnnxPolicy:
    """A policy that runs an ML-Agents `.onnx` model. It does not need torch.

    The model can come from Unity's trainer (model format 2 or 3) or from `export`. To let it play
    your own agents, call `env.step(policy.act(env))`. To let it play agents that you do not
    control, put it in the env's `policies` option.

    If the model has a memory, each agent gets its own, which starts at zero in every episode.
    A pickle of the policy holds only the path and `deterministic`.

    Args:
        path: The `.onnx` file.
        deterministic: If true, take the best action. If false, sample the action, as Unity does
            by default. Models from older trainers may only be able to sample.

    Raises:
        FileNotFoundError: There is no file at `path`.
        ValueError: The file is damaged, or is not an ML-Agents model of format 2 or 3.
    """

    def __init__(self, path: str | os.PathLike[str], *, deterministic: bool = True) -> None:
        self._path = absolute_path(path)
        self._deterministic = deterministic
        self._model = Model.read(self._path)
        self._model.check_playable()
        # Keyed by the env or player that the slots belong to, so that envs can share one policy.
        self._memories: WeakKeyDictionary[object, dict[Hashable, _Memory]] = WeakKeyDictionary()

    def __call__(self, batch: PolicyBatch) -> Any:
        """Choose an action for each agent in a batch.

        Args:
            batch: A batch from an env. To change one, use `dataclasses.replace`, because edits
                in place are not seen. In a batch that you make or change, observations and masks
                must be like those of an env without flatten options.

        Returns:
            The actions in the env's action space, with one row for each agent.

        Raises:
            ValueError: The model does not fit the agents' sensors or actions.
        """
        if raw := raw_decisions(batch):
            if not len(batch):
                return raw.spaces.actions.to_batch(no_op(raw.spaces.actions.spec, raw.masks()))
            decided = [
                self._decide(part, raw.spaces.actions, player, 0) for player, part in raw.parts
            ]
            return raw.spaces.actions.to_batch(joined_actions(decided))
        if self._model.version == 2:
            raise ValueError(
                f"{self._model.label} has model format 2, which does not describe its sensors or "
                "its branches one by one. Pass it a batch from an env, without changes."
            )
        seen, names = batch.observations, list(self._model.sensor_shapes)
        sensors = tuple(map(np.asarray, seen.values() if isinstance(seen, Mapping) else [seen]))
        if len(sensors) != len(names):
            raise ValueError(
                f"{self._model.label} takes {len(names)} sensors, and the batch has {len(sensors)}."
            )
        slots, masks = np.asarray(batch.slots).tolist(), np.asarray(batch.masks)
        spec = self._model.actions
        actions = self._run(names, sensors, masks, spec, self, slots, batch.episode_starts)
        return ActionFormat(spec).to_batch(actions)

    def act(self, env: Any) -> Any:
        """Choose an action for each agent that has requested a decision.

        Call it once for each step, because each call updates the agents' memories. The model
        reads the sensors and masks as Unity sent them, so flatten options and observation
        wrappers have no effect on it.

        Args:
            env: Any unity_gym env.

        Returns:
            The actions, in the form that the env's `step` or `send` takes.

        Raises:
            TypeError: `env` is not a unity_gym env.
            ValueError: The model does not fit the agents' sensors or actions.
        """
        env = getattr(env, "unwrapped", env)
        if not isinstance(env, BaseEnv):
            raise TypeError(f"act takes one of unity_gym's envs, not a {type(env).__name__}.")
        return env.choose_actions(self._chooser(env))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self._path, deterministic=self._deterministic), ()

    def __repr__(self) -> str:
        return f"OnnxPolicy({self._model.label}, deterministic={self._deterministic})"

    def _chooser(self, owner: object) -> Chooser:
        return lambda each: self._decide(each.batch, owner, each.player, each.reset_count)

    def _decide(
        self, decisions: DecisionBatch, owner: object, player: int, reset_count: int
    ) -> Actions:
        self._model.check_fits(decisions.behavior)
        names = [input_name(sensor) for sensor in decisions.behavior.sensors]
        slots = [(player, slot) for slot in decisions.slots]
        starts = np.isin(range(len(slots)), decisions.starts)
        sensors, masks, spec = decisions.observations, decisions.masks, decisions.behavior.actions
        return self._run(names, sensors, masks, spec, owner, slots, starts, reset_count)

    def _run(
        self,
        names: Sequence[str],
        sensors: Observations,
        masks: NDArray[np.bool_],
        spec: ActionSpec,
        owner: object,
        slots: Sequence[Hashable],
        starts: NDArray[np.bool_],
        reset_count: int = 0,
    ) -> Actions:
        kept = self._memories.setdefault(owner, {})
        memories = np.zeros((len(slots), 1, self._model.memory_size), np.float32)
        for row, slot in enumerate(slots):
            if slot in kept and not starts[row] and kept[slot].reset_count == reset_count:
                memories[row] = kept[slot].values
        actions, memories = self._model.decide(
            names, sensors, masks, memories, self._deterministic, spec
        )
        if self._model.memory_size:
            kept.update(zip(slots, [_Memory(own, reset_count) for own in memories], strict=True))
        return actions


def model_chooser(path: str, *, deterministic: bool, seed: int) -> tuple[Chooser, bool]:
    """Return a chooser that runs a model, for one env or player, and whether it samples."""
    onnxruntime.set_seed(seed)  # a model takes the process's seed as it loads
    policy = OnnxPolicy(path, deterministic=deterministic)
    return policy._chooser(policy), not (deterministic and policy._model.has_best_actions)
