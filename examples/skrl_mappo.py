"""MAPPO in skrl: a team learns to take coins in `builtin:teams`, while the other stands still.

It needs skrl, which the trainers extra has.

python examples/skrl_mappo.py
"""

from skrl.envs.wrappers.torch import wrap_env
from skrl.utils import set_seed
from skrl.utils.runner.torch import Runner

import unity_gym

SEED = 0
set_seed(SEED)  # before wrap_env, which seeds the scene with it


def model(kind, source, output):
    layers = {"name": "net", "input": source, "layers": [32], "activations": "tanh"}
    return {"class": kind, "network": [layers], "output": output}


config = {
    "seed": SEED,
    "models": {
        "separate": True,
        "policy": model("MultiCategoricalMixin", "OBSERVATIONS", "ACTIONS"),
        "value": model("DeterministicMixin", "STATES", "ONE"),
    },
    "memory": {"class": "RandomMemory", "memory_size": -1},
    "agent": {
        "class": "MAPPO",
        "rollouts": 128,
        "learning_rate": 0.01,
        "learning_rate_scheduler_kwargs": ({}, {}),  # skrl 2.1.1 refuses its own default
        "discount_factor": 0.8,
        "time_limit_bootstrap": True,
        "experiment": {"write_interval": 0, "checkpoint_interval": 0},
    },
    "trainer": {
        "class": "SequentialTrainer",
        "timesteps": 2000,
        "headless": True,
        "close_environment_at_exit": False,
    },
}
options = {
    "behavior": "Teams?team=0",
    "policies": {"Teams?team=1": lambda batch: [[0, 0]] * len(batch)},
    "sensors": ["coin"],
    "expected_agents": 2,
}
with unity_gym.UnityParallelEnv("builtin:teams", **options) as scene:
    runner = Runner(wrap_env(scene), config)
    runner.run()
