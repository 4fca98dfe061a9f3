"""Any action space as sliders and branches of choices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from unity_gym._spaces import ActionFormat, random_actions
from unity_gym._specs import ActionSpec


class Controls:
    """Converts between an action and its continuous values and choices.

    Attributes:
        low, high: The bounds of each continuous value.
        branches: The number of choices in each branch.
    """

    def __init__(self, space: spaces.Space[Any], unwrapped: ActionFormat) -> None:
        self._space = space
        self._hybrid_as_box = unwrapped.hybrid_as_box and space.shape == unwrapped.space.shape
        self.low = self.high = np.empty(0, np.float32)
        self.branches: list[int] = []
        for part in space.values() if isinstance(space, spaces.Dict) else [space]:
            if isinstance(part, spaces.Box):
                self.low = np.nan_to_num(part.low.ravel(), neginf=-1)
                self.high = np.nan_to_num(part.high.ravel(), posinf=1)
            elif isinstance(part, spaces.Discrete):
                self.branches = [int(part.n)]
            elif isinstance(part, spaces.MultiDiscrete):
                self.branches = part.nvec.tolist()
            else:
                raise TypeError(f"There are no controls for the action space {space}.")
        if self._hybrid_as_box:
            count = unwrapped.spec.continuous
            self.low, self.high = self.low[:count], self.high[:count]
            self.branches = list(unwrapped.spec.branches)

    def action(self, values: Sequence[float], choices: Sequence[int]) -> Any:
        """Return the member of the space that has these values and choices."""
        floats = np.array(values, np.float32)
        if self._hybrid_as_box:
            scores = [
                np.arange(n) == choice for n, choice in zip(self.branches, choices, strict=True)
            ]
            return np.concatenate([floats, *scores])
        discrete = np.array(choices) if len(choices) != 1 else choices[0]
        if isinstance(self._space, spaces.Dict):
            return {"continuous": floats, "discrete": discrete}
        return discrete if self.branches else floats.reshape(self._space.shape or ())

    def parts(self, action: Any) -> tuple[NDArray[Any], list[int]]:
        """Return an action's continuous values and its choices."""
        if isinstance(action, Mapping):
            return np.ravel(action["continuous"]), np.ravel(action["discrete"]).tolist()
        if self._hybrid_as_box:
            values, scores = np.split(np.asarray(action), [len(self.low)])
            return values, [int(branch.argmax()) for branch in self._by_branch(scores)]
        return (np.empty(0), np.ravel(action).tolist()) if self.branches else (np.ravel(action), [])

    def allowed(self, mask: Any) -> list[NDArray[np.bool_]]:
        """Return each branch's mask. A mask for other choices, as under a wrapper, allows all."""
        flat = flat_mask(mask)
        size = sum(self.branches)
        return self._by_branch(flat if len(flat) == size else np.ones(size, np.bool_))

    def random(self, mask: Any, random: np.random.Generator) -> Any:
        """Return a random action among those that the mask allows."""
        spec = ActionSpec(len(self.low), tuple(self.branches))
        masks = np.concatenate([np.empty(0, np.bool_), *self.allowed(mask)])[None]
        actions = random_actions(spec, masks, random)
        values = self.low + (actions.continuous[0] + 1) / 2 * (self.high - self.low)
        return self.action(values.tolist(), actions.discrete[0].tolist())

    def _by_branch(self, flat: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(flat, np.cumsum(self.branches, dtype=int))[:-1]


def flat_mask(mask: Any) -> NDArray[np.bool_]:
    """Return a mask in any of the forms that envs give as one flat array."""
    if isinstance(mask, Mapping):
        mask = mask["discrete"]
    return np.empty(0, np.bool_) if mask is None or not len(mask) else np.hstack(mask) != 0
