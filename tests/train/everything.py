"""A game with every kind of sensor, and a config with every part of a learner."""

import io
import itertools

import numpy as np
from PIL import Image

from tests.scripted import asks, ends, floats
from tests.train.runs import SMALL
from unity_gym import UnityVectorEnv, demos

NETWORKS = {"hidden_units": 8, "normalize": True, "vis_encode_type": "match3"}


def sees(random):
    png = io.BytesIO()
    Image.fromarray(random.integers(256, size=(6, 6, 3), dtype=np.uint8)).save(png, "PNG")
    camera = {"name": "camera", "shape": [3, 6, 6], "compression_type": 1}
    return [
        floats(
            random.random((3, 2)) * (random.random((3, 1)) < 0.6),
            "buffer",
            dimension_properties=[4, 1],
        ),
        camera | {"compressed_data": png.getvalue()},
        floats(random.random(2), "goal", observation_type=1),
        floats(random.random(2), "vector"),
    ]


def game():
    """Two teams of two, with every kind of sensor. Their episodes have five steps."""
    random = np.random.default_rng(0)
    for tick in itertools.count():
        kinds = [ends, asks] if tick and not tick % 5 else [asks]
        yield [
            kind(
                agent,
                sees(random),
                random.random(),
                key=f"Agent?team={agent // 2}",
                group=agent // 2 + 1,
                forbidden=[0, 1, 0, 0, 0],
            )
            for kind in kinds
            for agent in range(4)
        ]


def config(trainer):
    with demos.Recorder(UnityVectorEnv("scene"), "shown.demo") as env:
        env.reset()
        for _ in range(10):
            env.step(env.action_space.sample())
    signal, shown = {"network_settings": NETWORKS}, {"demo_path": "shown.demo"}
    numbers = {"batch_size": 16} | (
        {"steps_per_update": 16} if trainer == "sac" else {"buffer_size": 32, "num_epoch": 1}
    )
    return SMALL | {
        "trainer_type": trainer,
        "hyperparameters": numbers,
        "network_settings": NETWORKS | {"memory": {"memory_size": 4, "sequence_length": 2}},
        "reward_signals": {
            "extrinsic": {},
            "curiosity": signal,
            "rnd": signal,
            "gail": signal | shown | {"use_vail": True, "use_actions": True},
        },
        "behavioral_cloning": shown | {"num_epoch": 1},
        "self_play": {"save_steps": 16, "swap_steps": 16},
    }
