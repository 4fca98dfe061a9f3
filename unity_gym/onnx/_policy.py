"""An ONNX model as a policy, with each agent's memory."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from unity_gym._envs.base import BaseEnv, Chooser
from unity_gym._episodes import DecisionBatch
from unity_gym._paths import absolute_path
from unity_gym._runner.batches import PolicyBatch, raw_decisions
from unity_gym._spaces import ActionFormat, no_op
from unity_gym._specs import ActionSpec
from unity_gym._ticks import Actions, Observations, joined_actions
from unity_gym.onnx._model import Model, input_name


class _Memory(NamedTuple):
    values: NDArray[np.float32]
    reset_count: int


class OnnxPolicy:
    """Runs a model of format 2 or 3, from Unity's trainer or from `export`. It needs no torch.

    Put it in `policies=` for agents that you do not control, or pass `policy.act(env)` to
    `env.step`. Each agent's memory starts at zero with each episode. It pickles as its arguments.

    Args:
        path: The `.onnx` file.
        deterministic: Take the best action, where the model has outputs for that. False samples,
            as Unity does by default.

    Raises:
        ValueError: The file is no such model or, at a decision, it does not fit the behavior.
    """

    def __init__(self, path: str | os.PathLike[str], *, deterministic: bool = True) -> None:
        self._path = absolute_path(path)
        self._deterministic = deterministic
        self._model = Model.read(self._path)
        self._model.check_playable()
        # Under whatever numbers the slots, so that envs can share one policy.
        self._memories: WeakKeyDictionary[object, dict[Hashable, _Memory]] = WeakKeyDictionary()

    def __call__(self, batch: PolicyBatch) -> Any:
        """Return the batch's actions, in its env's action space.

        A batch that you make yourself has the forms of an env without flatten options. To change
        an env's batch, use `dataclasses.replace`: edits in place are not seen.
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
                f"{self._model.label} has model format 2, which does not tell its sensors or its "
                "branches apart. Give it a batch from an env, unchanged."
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
        """Return the actions of the agents that request a decision. Call it once a step.

        `env` is any of this package's envs, and the result is what its `step` or `send` takes. The
        model reads the sensors and masks as Unity sent them, so flatten options and observation
        wrappers make no difference.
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
