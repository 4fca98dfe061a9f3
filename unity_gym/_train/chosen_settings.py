"""The settings of a behavior that no config describes. They are chosen to suit its scene."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from unity_gym._learning.networks import fitting_encoder
from unity_gym._learning.networks.spec import is_buffer
from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.config_file import config_of_overrides, validated
from unity_gym._train.config.demo_paths import resolve_demo_paths
from unity_gym._train.config.flags import Flags
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.config.overrides import behavior_overrides, overridden

_RATE_FOR_ATTENTION = 7e-4  # with a higher one, it loses what it has learnt
_KEPT_CHECKPOINTS = 10  # spread over the run, so that early ones can be easy opponents


class Scene(NamedTuple):
    """What is known of a behavior when it first appears."""

    name: str
    behavior: BehaviorSpec
    agents: int
    has_groups: bool
    spare_cores: int  # beside one for each player, or 0 if the players take next to no time


def chosen_settings(scene: Scene, flags: Flags, made_of: Mapping[str, Any]) -> BehaviorSettings:
    """Return them with the flags in them.

    Args:
        made_of: The `"settings"` of a checkpoint's entry, whose networks are to be kept.
    """
    given, network = behavior_overrides(flags.overrides, scene.name), dict(made_of)
    (asked,) = config_of_overrides(flags.overrides, scene.name).behavior_sections().values()
    steps = flags.steps or asked.max_steps or 1
    kind = network.pop("trainer_type", "poca" if scene.has_groups else "ppo")
    kind = given.get("trainer_type", kind)
    # Long enough for each agent to see what its actions lead to, and short enough for many updates.
    rollout = max(256, min(max(2048, 64 * scene.agents), 16_384, steps // 40)) // 64 * 64
    # A short run has few updates, so each must go further.
    highest = _RATE_FOR_ATTENTION if any(map(is_buffer, scene.behavior.sensors)) else 2e-3
    numbers: dict[str, Any] = {"learning_rate": round(min(highest, max(3e-4, 0.4 / steps**0.5)), 5)}
    if kind == "sac":
        numbers |= {"steps_per_update": 10, "init_entcoef": 0.1, "buffer_init_steps": rollout}
    else:
        numbers |= {"buffer_size": rollout, "batch_size": max(128, rollout // 8), "num_epoch": 5}
    if network.pop("shared_critic", False) and kind == "ppo":
        numbers["shared_critic"] = True
    if size := network.pop("memory_size", 0):
        network["memory"] = {"memory_size": size}
    encoder = fitting_encoder(scene.behavior.sensors)
    settings = {
        "trainer_type": kind,
        "hyperparameters": numbers,
        "network_settings": {"normalize": True, "vis_encode_type": encoder} | network,
        # So that one trajectory of each agent fills the buffer.
        "time_horizon": max(8, -(-rollout // max(1, scene.agents))),
        "summary_freq": max(rollout, min(20_000, steps // 50)),
        "checkpoint_interval": max(rollout, -(-steps // _KEPT_CHECKPOINTS)),
        "threaded": scene.spare_cores >= 2,  # one to act, and one to update
        "keep_checkpoints": _KEPT_CHECKPOINTS,
    }
    settings = overridden(settings, given) | {"max_steps": steps}
    config = validated({"behaviors": {scene.name: settings}}, "--set")
    resolve_demo_paths(config)
    return config.behaviors[scene.name]
