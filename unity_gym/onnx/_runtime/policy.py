"""An ONNX model as a policy, with each agent's memory."""

import os
import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from unity_gym._checks import optional_integer
from unity_gym._envs.interface import BaseEnv, Chooser, EnvInterface, PendingDecisions
from unity_gym._files import absolute_path
from unity_gym._spaces import ActionFormat, no_op
from unity_gym._spaces.batches import PolicyBatch, SensorPolicy
from unity_gym._spaces.memories import AgentMemories
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Observations
from unity_gym.onnx._runtime.model import Model, input_name

_SEEDS = 2**31 - 2


class OnnxPolicy(SensorPolicy):
    """A policy that runs an ML-Agents `.onnx` model. It does not need torch.

    The model can come from Unity's trainer (model format 2 or 3) or from `export`. To let it play
    your own agents, call `env.step(policy.act(env))`. To let it play agents that you do not
    control, put it in the env's `policies` option.

    If the model has a memory, each agent gets its own, which starts at zero in every episode.
    A pickle of the policy holds only its arguments.

    Args:
        path: The `.onnx` file.
        deterministic: If true, take the best action. If false, sample the action, as Unity does
            by default. Models from older trainers may only be able to sample.
        seed: The same seed gives the same samples. By default they differ in each process.

    Raises:
        FileNotFoundError: There is no file at `path`.
        ValueError: The file is damaged, or is not an ML-Agents model of format 2 or 3.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, deterministic: bool = True, seed: int | None = None
    ) -> None:
        self._path = absolute_path(path)
        self._deterministic = deterministic
        self._seed = optional_integer("seed", seed, 0)
        if seed is not None:  # a model takes the process's seed as it loads
            onnxruntime.set_seed(seed % _SEEDS + 1)
        self._model = Model.read(self._path)
        if seed is not None:  # so that the next one without a seed does not repeat it
            onnxruntime.set_seed(secrets.randbelow(_SEEDS) + 1)
        self._model.check_playable()
        # Envs can share a policy, and each has its own slots. For batches, the key is the env's id.
        self._batch_memories: dict[int, AgentMemories] = {}
        # For `act`, it is the env and then the player, whose reset count comes with its memories.
        self._env_memories: WeakKeyDictionary[object, dict[int, tuple[int, AgentMemories]]] = (
            WeakKeyDictionary()
        )

    def __call__(self, batch: PolicyBatch) -> Any:
        """Choose an action for each agent in a batch.

        Args:
            batch: A batch from an env, which you may have edited. In a batch that you make,
                observations and masks must be like those of an env without flatten options.

        Returns:
            The actions in the env's action space, with one row for each agent.

        Raises:
            ValueError: The model does not fit the agents' sensors or actions.
        """
        spaces, seen = getattr(batch, "spaces", None), batch.observations
        if spaces:
            behavior, form = spaces.behavior, spaces.actions
            sensors = spaces.observations.sensor_values(seen)
        else:
            behavior, form = None, ActionFormat(self._model.actions)
            sensors = tuple(map(np.asarray, seen.values() if isinstance(seen, Mapping) else [seen]))
        masks = form.branch_masks(batch.masks)
        if not len(batch.slots):
            return form.to_batch(no_op(form.spec, masks))
        new = AgentMemories(self._model.memory_size)
        memories = self._batch_memories.setdefault(spaces.env_id if spaces else 0, new)
        return form.to_batch(
            self._decide(behavior, sensors, masks, memories, batch.slots, batch.episode_starts)
        )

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
        return EnvInterface(env).choose_actions(self._chooser(env))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(
            type(self), self._path, deterministic=self._deterministic, seed=self._seed
        ), ()

    def __repr__(self) -> str:
        return f"OnnxPolicy({self._model.label}, deterministic={self._deterministic})"

    def _chooser(self, owner: object) -> Chooser:
        return partial(self._choose, self._env_memories.setdefault(owner, {}))

    def _choose(
        self, by_player: dict[int, tuple[int, AgentMemories]], pending: PendingDecisions
    ) -> Actions:
        player, reset_count, batch = pending
        if player not in by_player or by_player[player][0] != reset_count:
            by_player[player] = reset_count, AgentMemories(self._model.memory_size)
        memories, starts = by_player[player][1], np.isin(range(len(batch.slots)), batch.starts)
        return self._decide(
            batch.behavior, batch.observations, batch.masks, memories, batch.slots, starts
        )

    def _decide(
        self,
        behavior: BehaviorSpec | None,
        sensors: Observations,
        masks: NDArray[np.bool_],
        memories: AgentMemories,
        slots: ArrayLike,
        starts: ArrayLike,
    ) -> Actions:
        """Run the model, and keep its memories. A batch that the caller made has no behavior."""
        model = self._model
        if behavior:
            model.check_fits(behavior)
            names, spec = list(map(input_name, behavior.sensors)), behavior.actions
        elif model.version == 2:
            raise ValueError(
                f"{model.label} has model format 2, which does not describe its sensors or its "
                "branches one by one. Pass it a batch from an env."
            )
        else:
            names, spec = list(model.sensor_shapes), model.actions
        if len(sensors) != len(names):
            raise ValueError(
                f"{model.label} takes {len(names)} sensors, and the batch has {len(sensors)}."
            )
        before = memories.recall(slots, starts)[:, None]
        actions, after = model.decide(names, sensors, masks, before, self._deterministic, spec)
        if model.memory_size:
            memories.store(slots, after.reshape(len(before), -1))
        return actions


def model_chooser(path: str, *, deterministic: bool, seed: int) -> tuple[Chooser, bool]:
    """Return a chooser that runs a model, for one env or player, and whether it samples."""
    policy = OnnxPolicy(path, deterministic=deterministic, seed=seed)
    return policy._chooser(policy), not (deterministic and policy._model.has_best_actions)
