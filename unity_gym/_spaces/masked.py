"""Observations that hold their action masks, for `mask_format="observation"`."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from unity_gym._options import EnvOptions
from unity_gym._spaces.behaviors import BehaviorSpaces


class MaskKeys(NamedTuple):
    """The two keys of such an observation."""

    observation: str
    mask: str


TIANSHOU_KEYS = MaskKeys("obs", "mask")
PETTINGZOO_KEYS = MaskKeys("observation", "action_mask")


class MaskedObservations:
    """One agent's observation space. It has the mask if the option is set, and there is one."""

    def __init__(self, own: BehaviorSpaces, options: EnvOptions, keys: MaskKeys) -> None:
        has_mask = options.mask_format == "observation" and own.actions.spec.branches
        self._keys = keys if has_mask else None
        self.space = own.observations.space
        if has_mask:
            mask = spaces.Box(0, 1, own.actions.all_allowed_mask.shape, np.int8)
            self.space = spaces.Dict([(keys.observation, self.space), (keys.mask, mask)])

    def join(self, observation: Any, flat_mask: NDArray[np.bool_]) -> Any:
        """Return one observation, or a batch, in this space."""
        if self._keys is None:
            return observation
        return {self._keys.observation: observation, self._keys.mask: flat_mask.astype(np.int8)}
