"""A behavior's actions: their space, their masks, their checks, and the no-op."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from unity_gym._spaces.numbers import checked_choices, checked_floats
from unity_gym._specs import ActionSpec
from unity_gym._ticks import Actions

_MOST_JOINT_CHOICES = 2**20  # each step makes a mask of them for every agent


class ActionFormat:
    """Box, Discrete or MultiDiscrete, and a Dict of two of them for hybrid actions.

    `flatten_branches` makes one Discrete of all the branches, with the last varying fastest. With
    `hybrid_as_box`, hybrid actions are one Box: the continuous ones, and a score for each choice.
    """

    space: spaces.Space[Any]
    all_allowed_mask: NDArray[np.bool_]  # a flat mask that allows everything

    def __init__(
        self, spec: ActionSpec, *, flatten_branches: bool = False, hybrid_as_box: bool = False
    ) -> None:
        self.spec = spec
        is_hybrid = bool(spec.continuous and spec.branches)
        self.hybrid_as_box = is_hybrid and hybrid_as_box
        self.is_dict = is_hybrid and not hybrid_as_box
        self.joins_branches = flatten_branches and len(spec.branches) > 1 and not self.hybrid_as_box
        # A behavior with no actions at all gets one choice, since no space may be empty.
        sizes = [math.prod(spec.branches)] if self.joins_branches else spec.branches or [1]
        if self.joins_branches and sizes[0] > _MOST_JOINT_CHOICES:
            raise ValueError(
                f"flatten_branches would make {sizes[0]:,} choices of the branches "
                f"{list(spec.branches)}, and the limit is {_MOST_JOINT_CHOICES:,}. Leave "
                "flatten_branches out."
            )
        self._sizes = np.array(sizes, np.int64)
        self._choice_shape = (len(sizes),) if len(sizes) > 1 else ()
        discrete: spaces.Space[Any] = (
            spaces.MultiDiscrete(self._sizes) if self._choice_shape else spaces.Discrete(sizes[0])
        )
        floats = spec.continuous + (sum(spec.branches) if self.hybrid_as_box else 0)
        self._float_shape = (floats,)
        continuous = spaces.Box(-1, 1, self._float_shape, np.float32)
        if self.is_dict:
            self.space = spaces.Dict(continuous=continuous, discrete=discrete)
        else:
            self.space = continuous if spec.continuous else discrete
        self.all_allowed_mask = self.flat_masks(np.ones((1, sum(spec.branches)), np.bool_))[0]

    def from_batch(self, actions: Any, rows: int | None) -> Actions:
        """Check the actions of `rows` agents and return them in Unity's form.

        With None, it is one agent's action, which has no axis for the rows.
        """
        batch_shape, rows = ((), 1) if rows is None else ((rows,), rows)
        floats = choices = actions
        if self.is_dict:
            if not isinstance(actions, Mapping) or actions.keys() != {"continuous", "discrete"}:
                raise ValueError('Hybrid actions are a dict of "continuous" and "discrete".')
            floats, choices = actions["continuous"], actions["discrete"]
        continuous, discrete = np.empty((rows, 0), np.float32), np.empty((rows, 0), np.int32)
        if self.spec.continuous:
            continuous = checked_floats(floats, batch_shape + self._float_shape)
            continuous = continuous if batch_shape else continuous[None]
        if self.hybrid_as_box:
            continuous, scores = np.split(continuous, [self.spec.continuous], axis=1)
            discrete = _best_choices(self.spec, scores)
        elif self.is_dict or not self.spec.continuous:
            choices = checked_choices(choices, batch_shape + self._choice_shape, self._sizes)
            if self.joins_branches:
                choices = np.stack(np.unravel_index(choices, self.spec.branches), axis=-1)
            discrete = choices.reshape(rows, -1)[:, : len(self.spec.branches)].astype(np.int32)
        return Actions(continuous, discrete)

    def from_single(self, action: Any) -> Actions:
        """Check one agent's action and return it in Unity's form, as one row."""
        return self.from_batch(action, None)

    def to_batch(self, actions: Actions) -> Any:
        """Return Unity's actions as a batch of this space: the inverse of `from_batch`."""
        rows, choices = len(actions.continuous), actions.discrete.astype(np.int64)
        if self.hybrid_as_box:
            scores = np.zeros((rows, sum(self.spec.branches)), np.float32)
            np.put_along_axis(scores, choices + [b.start for b in self.spec.branch_slices], 1, 1)
            return np.concatenate([actions.continuous, scores], axis=1)
        if not self.spec.branches:
            return actions.continuous if self.spec.continuous else np.zeros(rows, np.int64)
        if self.joins_branches:
            choices = np.asarray(np.ravel_multi_index(tuple(choices.T), self.spec.branches))
        choices = choices.reshape(rows, *self._choice_shape)
        return {"continuous": actions.continuous, "discrete": choices} if self.is_dict else choices

    def flat_masks(self, allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return a new array with a row of this space's choices for each row of Unity's."""
        if not self.joins_branches:
            return allowed.copy()
        joint = np.ones((len(allowed), 1), np.bool_)
        for branch in self.spec.branch_slices:
            pairs = joint[:, :, None] & allowed[:, None, branch]
            joint = pairs.reshape(len(allowed), math.prod(pairs.shape[1:]))  # there may be no rows
        return joint

    def branch_masks(self, flat_masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return Unity's branches side by side: the inverse of `flat_masks`.

        Masks that are in that form already are returned as they are.
        """
        masks = np.asarray(flat_masks, np.bool_)
        if not self.joins_branches or masks.shape[1:] != self.all_allowed_mask.shape:
            return masks
        joint = masks.reshape(len(masks), *self.spec.branches)
        axes = set(range(1, joint.ndim))
        return np.concatenate([joint.any(tuple(axes - {axis})) for axis in sorted(axes)], axis=1)

    def sample_mask(self, flat: NDArray[np.int8]) -> Any:
        """Return one row of `flat_masks` in the form that `space.sample` takes."""
        if self.hybrid_as_box:
            return flat
        mask = (
            tuple([flat[part] for part in self.spec.branch_slices]) if self._choice_shape else flat
        )
        return {"continuous": None, "discrete": mask} if self.is_dict else mask


def no_op(spec: ActionSpec, masks: NDArray[np.bool_]) -> Actions:
    """Return zeros, and each branch's first allowed choice, for each row of `masks`."""
    return Actions(np.zeros((len(masks), spec.continuous), np.float32), _best_choices(spec, masks))


def random_actions(
    spec: ActionSpec, masks: NDArray[np.bool_], random: np.random.Generator
) -> Actions:
    """Return a random action for each row of `masks`, among those that the row allows."""
    scores = random.random(masks.shape) + masks  # allowed choices beat the rest
    continuous = random.uniform(-1, 1, (len(masks), spec.continuous)).astype(np.float32)
    return Actions(continuous, _best_choices(spec, scores))


def _best_choices(spec: ActionSpec, scores: NDArray[Any]) -> NDArray[np.int32]:
    discrete = np.empty((len(scores), len(spec.branches)), np.int32)
    for branch, choices in enumerate(spec.branch_slices):
        discrete[:, branch] = scores[:, choices].argmax(axis=1)
    return discrete
