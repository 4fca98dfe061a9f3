"""A trainer's model as a function of a `PolicyBatch`."""

from typing import Any

from unity_gym._spaces import no_op
from unity_gym._spaces.batches import PolicyBatch, SensorPolicy
from unity_gym._spaces.memories import AgentMemories
from unity_gym._ticks import Actions
from unity_gym.sb3._backend.actor import Actor


class ModelPolicy(SensorPolicy):
    """Converts and normalizes as in training, and keeps each slot's memory."""

    def __init__(self, actor: Actor, deterministic: bool) -> None:
        self._actor = actor
        self._deterministic = deterministic
        self._memories = AgentMemories(actor.memory_size)

    def __call__(self, batch: PolicyBatch) -> Any:
        """Return the batch's actions, in its env's action space."""
        if not isinstance(batch, PolicyBatch) or (spaces := batch.spaces) is None:
            raise ValueError(
                "A trainer's policy takes a batch as an env gives it, in recv() or to policies=. "
                "For observations of your own, use model.predict."
            )
        trained = self._actor.convert.spaces.behavior
        if spaces.behavior.layout != trained.layout:
            raise ValueError(
                f"The model of {trained.name!r} does not fit the sensors and actions of "
                f"{spaces.behavior.key!r}. Make the env with the same sensors= as in training."
            )
        masks = spaces.actions.branch_masks(batch.masks)
        if not len(batch):
            return spaces.actions.to_batch(no_op(trained.actions, masks))
        sensors = spaces.observations.sensor_values(batch.observations)
        memories = self._memories.recall(batch.slots, batch.episode_starts)
        choice = self._actor.choose(sensors, masks, memories, self._deterministic)
        self._memories.store(batch.slots, choice.memories)
        return spaces.actions.to_batch(Actions(choice.continuous, choice.discrete))
