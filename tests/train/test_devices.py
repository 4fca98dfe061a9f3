"""No tensor is left on the wrong device, and a checkpoint moves between devices."""

import numpy as np
import pytest
import torch

import unity_gym
from tests.train.everything import config, game
from tests.train.other_device import DEVICE, OtherDevice
from tests.train.runs import state
from unity_gym._learning.networks import NetworkSpec
from unity_gym._specs import ActionSpec, SensorSpec
from unity_gym._train.config.config_file import validated
from unity_gym._train.learners import device_for

THERE = {"torch_settings": {"device": str(DEVICE)}}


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
