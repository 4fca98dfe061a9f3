"""The settings of a behavior that no config describes. They are chosen to suit its scene."""

from unity_gym._learning.networks import fitting_encoder
from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.keys import BehaviorSettings

_DEFAULT_STEPS = 500_000


def chosen_settings(
    behavior: BehaviorSpec, agents: int, has_groups: bool, steps: int | None
) -> BehaviorSettings:
    """Return settings for a behavior of which so many agents decide."""
    steps = steps or _DEFAULT_STEPS
    # Long enough for each agent to see what its actions lead to, and short enough for many updates.
    rollout = max(256, min(max(2048, 64 * agents), 16_384, steps // 40)) // 64 * 64
    hyperparameters = {
        "buffer_size": rollout,
        "batch_size": max(128, rollout // 8),
        "num_epoch": 5,
        # A short run has few updates, so each must go further.
        "learning_rate": round(min(2e-3, max(3e-4, 0.4 / steps**0.5)), 5),
    }
    network = {"normalize": True, "vis_encode_type": fitting_encoder(behavior.sensors)}
    return BehaviorSettings.model_validate(
        {
            "trainer_type": "poca" if has_groups else "ppo",
            "hyperparameters": hyperparameters,
            "network_settings": network,
            "max_steps": steps,
            # So that one trajectory of each agent fills the buffer.
            "time_horizon": max(8, -(-rollout // max(1, agents))),
            "summary_freq": max(rollout, min(20_000, steps // 50)),
            "checkpoint_interval": max(rollout, min(100_000, steps // 5)),
        }
    )
