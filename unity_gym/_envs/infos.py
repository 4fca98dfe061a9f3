"""One agent's `info`, which has the same keys at every step and reset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._spaces import ActionFormat


def agent_info(
    actions: ActionFormat,
    mask_format: str,
    flat_mask: NDArray[np.bool_],
    group_reward: float,
    deciding: bool,
    restarted: bool,
) -> dict[str, Any]:
    """Return a new info dict. Without discrete actions it has no mask."""
    info: dict[str, Any] = {
        "group_reward": group_reward,
        "deciding": deciding,
        "restarted": restarted,
    }
    if actions.spec.branches:
        mask = flat_mask.astype(np.int8)
        info["action_mask"] = mask if mask_format == "flat" else actions.sample_mask(mask)
    return info
