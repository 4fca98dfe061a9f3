"""No tensor is left on the wrong device, and a checkpoint moves between devices."""

import io
import itertools

import numpy as np
import pytest
import torch
from PIL import Image

import unity_gym
from tests.scripted import asks, ends, floats
from tests.train.other_device import DEVICE, OtherDevice
from tests.train.runs import SMALL, state
from unity_gym import UnityVectorEnv, demos
from unity_gym._learning.networks import NetworkSpec
from unity_gym._specs import ActionSpec, SensorSpec
from unity_gym._train.config.config_file import validated
from unity_gym._train.learners import device_for

THERE = {"torch_settings": {"device": str(DEVICE)}}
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


def test_the_stand_in_refuses_what_a_gpu_refuses():
    with OtherDevice():
        layer, there = torch.nn.Linear(2, 2), torch.ones(2, device=DEVICE)
        with pytest.raises(RuntimeError, match="two devices"):
            layer(there)
        with pytest.raises(TypeError, match="on the CPU"):
            layer.to(DEVICE)(there).detach().numpy()
        assert (there.cpu() + torch.ones(2)).numpy().tolist() == [2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "poca", "sac"])
def test_a_run_moves_there_and_back(scripted, trainer):
    scripted(game, continuous=1, branches=(3, 2))
    settings = {"default_settings": config(trainer)}
    with OtherDevice() as device:
        unity_gym.train("scene", settings | THERE, steps=48, seed=0)
    assert {dtype for dtype, axes in device.arrivals if axes == 4} == {torch.uint8}
    unity_gym.train("scene", settings, steps=96, resume=True)
    before = state()["weights"]["actor.head.linear.weight"]
    with OtherDevice():
        run = unity_gym.train("scene", settings | THERE, steps=144, resume=True)
    assert run.complete
    assert not torch.equal(state()["weights"]["actor.head.linear.weight"], before)


@pytest.mark.parametrize(
    ("trainer", "shape", "kind"),
    [
        ("ppo", (4,), "cpu"),
        ("sac", (4,), "cpu"),
        ("poca", (4,), "cuda"),
        ("ppo", (20, 20, 3), "cuda"),
    ],
)
def test_a_gpu_is_chosen_where_it_gains(monkeypatch, trainer, shape, kind):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    settings = validated({"default_settings": {"trainer_type": trainer}}, "test").default_settings
    sensor = SensorSpec("sensor", "sensor", 0, shape, np.dtype(np.float32))
    spec = NetworkSpec.for_sensors([sensor], ActionSpec(continuous=1))
    assert device_for(None, settings, spec, None).type == kind
