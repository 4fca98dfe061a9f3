"""Train with Stable-Baselines3: a `Trainer` for any scene, and a VecEnv. Needs the `sb3` extra."""

from typing import TYPE_CHECKING

try:
    from unity_gym.sb3._vec_env import UnityVecEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.sb3 needs the sb3 extra ({error}): pip install stable-baselines3 sb3-contrib"
    ) from error

from unity_gym._learning.curriculum import Lesson
from unity_gym._learning.rewards.cloning import BehavioralCloning
from unity_gym._learning.rewards.curiosity import Curiosity
from unity_gym._learning.rewards.gail import GAIL
from unity_gym._learning.rewards.rnd import RND
from unity_gym._learning.self_play import SelfPlay
from unity_gym.sb3._backend.unity_policy import UnityPolicy
from unity_gym.sb3._spaces import VecMaskObservation
from unity_gym.sb3._trainer import Trainer
from unity_gym.sb3._zoo import all_agents

if TYPE_CHECKING:
    from unity_gym.sb3._backend.recurrent_policy import RecurrentUnityPolicy
else:

    def __getattr__(name: str) -> type:
        if name != "RecurrentUnityPolicy":  # which alone needs sb3-contrib
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from unity_gym.sb3._backend.recurrent_policy import RecurrentUnityPolicy

        return RecurrentUnityPolicy


__all__ = [
    "GAIL",
    "RND",
    "BehavioralCloning",
    "Curiosity",
    "Lesson",
    "RecurrentUnityPolicy",
    "SelfPlay",
    "Trainer",
    "UnityPolicy",
    "UnityVecEnv",
    "VecMaskObservation",
    "all_agents",
]

Lesson.__module__ = SelfPlay.__module__ = __name__
BehavioralCloning.__module__ = Curiosity.__module__ = GAIL.__module__ = RND.__module__ = __name__
