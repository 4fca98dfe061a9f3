"""The runs and models that release 0.2.0 has stored. `make_files.py` and the tests share this."""

import functools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

import unity_gym

FILES = Path(__file__).parent / "files"
STEPS = 256
_TICKS = 12
_SMALL = {
    "max_steps": STEPS,
    "summary_freq": 128,
    "keep_checkpoints": 1,
    "hyperparameters": {"buffer_size": 64, "batch_size": 32, "learning_rate": 0.003},
    "network_settings": {"hidden_units": 16, "normalize": True},
}
_LESSONS = [
    {
        "value": 1,
        "completion_criteria": {"behavior": "TicTacToe", "measure": "progress", "threshold": 0.3},
    },
    {"value": 2},
]


class StoredRun(NamedTuple):
    """`scene` is a built-in one, or one of the Mono players."""

    scene: str
    behavior: str
    config: dict
    options: dict = {}  # noqa: RUF012

    def build(self, real_player):
        return self.scene if self.scene.startswith("builtin:") else real_player(self.scene)

    def flags(self):
        return [word for name in self.options.get("sensors", ()) for word in ("--sensor", name)]


def _run(scene, behavior, options=None, parameters=None, **changes):
    settings = _SMALL | {
        key: _SMALL[key] | value if key in _SMALL else value for key, value in changes.items()
    }
    config = {"behaviors": {behavior: settings}, "environment_parameters": parameters}
    return StoredRun(scene, behavior, config, options or {})


RUNS = {
    "self_play": _run(
        "builtin:tictactoe",
        "TicTacToe",
        {"sensors": ["board"]},
        {"level": {"curriculum": _LESSONS}},
        self_play={"save_steps": 64, "swap_steps": 20, "team_change": 150, "window": 3},
    ),
    "camera": _run("builtin:teams", "Teams"),
    "memory": _run(
        "learn_recall",
        "Recall",
        network_settings={"memory": {"memory_size": 16, "sequence_length": 4}},
    ),
    "buffer_sensor": _run("visual", "Seer", network_settings={"hidden_units": 4}),
    "no_layers": _run("builtin:balance", "Balance", network_settings={"num_layers": 0}),
    "poca": _run("builtin:bridge", "Bridge", trainer_type="poca"),
    "sac_curiosity": _run(
        "builtin:balance",
        "Balance",
        trainer_type="sac",
        hyperparameters={"buffer_size": 200},
        reward_signals={"extrinsic": {}, "curiosity": {"strength": 0.1, "encoding_size": 8}},
    ),
}


def stored_trainer(env, demo):
    """Return a trainer with the models of `trainer.pt`, which has all that such a file can hold."""
    from stable_baselines3 import PPO

    from unity_gym import sb3

    lessons = [sb3.Lesson(1, 0.3, measure="progress"), sb3.Lesson(2)]
    trainer = sb3.Trainer(env, curriculum={"level": lessons})
    trainer.add(
        PPO,
        "UnityPolicy",
        normalize=True,
        self_play=sb3.SelfPlay(save_steps=64, swap_steps=20, team_change=150, window=3),
        reward_signals=[
            sb3.Curiosity(hidden_units=8),
            sb3.RND(hidden_units=8),
            sb3.GAIL(demo, use_actions=True, hidden_units=8),
        ],
        cloning=sb3.BehavioralCloning(demo),
        n_steps=64,
        seed=0,
        policy_kwargs={"net_arch": [8]},
    )
    return trainer


# The scene, the options of its env and the algorithm of each `"UnityPolicy"` archive.
ARCHIVES = {
    "masks": ("builtin:tictactoe", {"sensors": ["board"]}, "PPO"),
    "camera": ("builtin:teams", {}, "A2C"),
    "hybrid_memory": ("learn_recall", {}, "RecurrentPPO"),
}


def algorithm_called(name):
    import sb3_contrib
    import stable_baselines3

    return getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)


def played_actions(policy, build, options):
    """Return all numbers of the actions that a policy takes in the first ticks of a seeded game."""
    numbers = []
    with unity_gym.UnityAsyncEnv(build, seed=1, **options) as env:
        env.async_reset()
        for _ in range(_TICKS):
            actions = {name: policy(batch) for name, batch in env.recv().items() if len(batch)}
            for own in actions.values():
                parts = own.values() if isinstance(own, dict) else [own]
                numbers += np.concatenate([np.ravel(part) for part in parts]).tolist()
            env.send(actions)
    return numbers


@functools.cache
def expected():
    """Return what the release itself saw."""
    return json.loads((FILES / "expected.json").read_text(encoding="utf-8"))
