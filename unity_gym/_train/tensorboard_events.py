"""A model's log as TensorBoard events, under the tags of `mlagents-learn`."""

from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.logger import KVWriter
from torch.utils.tensorboard import SummaryWriter

RETURN_TAG, LENGTH_TAG = "Environment/Cumulative Reward", "Environment/Episode Length"
_TAGS = {
    "self_play/elo": "Self-play/ELO",
    "self_play/learning_team": "Self-play/Learning Team",
    "time/fps": "Performance/Steps per Second",
    "train/actor_loss": "Losses/Policy Loss",
    "train/approx_kl": "Policy/KL Divergence",
    "train/clip_range": "Policy/Epsilon",
    "train/cloning_loss": "Losses/Pretraining Loss",
    "train/critic_loss": "Losses/Q Loss",
    "train/curiosity_forward_loss": "Losses/Curiosity Forward Loss",
    "train/curiosity_inverse_loss": "Losses/Curiosity Inverse Loss",
    "train/curiosity_reward": "Policy/Curiosity Reward per Step",
    "train/ent_coef": "Policy/Continuous Entropy Coeff",
    "train/entropy_loss": "Policy/Entropy",
    "train/explained_variance": "Policy/Explained Variance",
    "train/gail_expert_estimate": "Policy/GAIL Expert Estimate",
    "train/gail_loss": "Losses/GAIL Loss",
    "train/gail_policy_estimate": "Policy/GAIL Policy Estimate",
    "train/gail_reward": "Policy/Gail Reward per Step",
    "train/learning_rate": "Policy/Learning Rate",
    "train/policy_gradient_loss": "Losses/Policy Loss",
    "train/rnd_loss": "Losses/RND Loss",
    "train/rnd_reward": "Policy/Rnd Reward per Step",
    "train/value_loss": "Losses/Value Loss",
}
_NEGATED = {"train/entropy_loss"}
_LIBRARY_KEYS = ("rollout/", "time/", "train/")


class EventWriter(KVWriter):
    """Writes to one behavior's folder. Events from `first_step` on are of a run that was lost."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._writer = SummaryWriter(folder, purge_step=first_step)

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        """Write one entry of the log."""
        for key, value in key_values.items():
            if isinstance(value, np.ndarray):
                self._writer.add_histogram(key, value, step)
            elif key.startswith("curriculum/"):
                self._writer.add_scalar(
                    f"Environment/Lesson Number/{key.partition('/')[2]}", value, step
                )
            elif key in _TAGS or not key.startswith(_LIBRARY_KEYS):
                self._writer.add_scalar(
                    _TAGS.get(key, key), -value if key in _NEGATED else value, step
                )
        self._writer.flush()

    def close(self) -> None:
        """End the file."""
        self._writer.close()
