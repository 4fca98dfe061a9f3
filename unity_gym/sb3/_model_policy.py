"""A trainer's model as a function of a `PolicyBatch`."""

from typing import Any

from unity_gym._runner.batches import PolicyBatch, raw_decisions
from unity_gym._spaces import no_op
from unity_gym.sb3._backend.actor import Actor, Memory
from unity_gym.sb3._backend.model_env import ObservationConverter


class ModelPolicy:
    """Converts and normalizes as in training, and keeps each slot's memory."""

    def __init__(self, actor: Actor, convert: ObservationConverter, deterministic: bool) -> None:
        self._actor = actor
        self._convert = convert
        self._deterministic = deterministic
        self._memories: dict[int, Memory] = {}

    def __call__(self, batch: PolicyBatch) -> Any:
        """Return the batch's actions, in its env's action space."""
        if (raw := raw_decisions(batch)) is None:
            raise ValueError(
                "A trainer's policy takes a batch as an env gives it, in recv() or to policies=. "
                "For observations of your own, use model.predict."
            )
        actor, spaces = self._actor, self._convert.spaces
        if raw.spaces.behavior.layout != spaces.behavior.layout:
            raise ValueError(
                f"The model of {spaces.behavior.name!r} does not fit the sensors and actions of "
                f"{raw.spaces.behavior.key!r}. Make the env with the same sensors= as in training."
            )
        if not len(batch):
            return raw.spaces.actions.to_batch(no_op(spaces.actions.spec, raw.masks()))
        slots, masks = batch.slots.tolist(), spaces.actions.flat_masks(raw.masks())
        for slot in batch.slots[batch.episode_starts].tolist():
            self._memories.pop(slot, None)
        observations = actor.normalized(self._convert(raw.observations(), masks))
        memories = list(map(self._memories.get, slots))
        choice = actor.act(observations, masks, memories, self._deterministic)
        self._memories.update(zip(slots, choice.memories or (), strict=False))
        actions = spaces.actions.from_batch(actor.in_bounds(choice.actions), len(slots))
        return raw.spaces.actions.to_batch(actions)
