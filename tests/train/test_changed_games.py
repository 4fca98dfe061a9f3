"""`--initialize-from` keeps what a model has learnt when its game changes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import unity_gym
from tests.learning.oracle import cases
from tests.onnx.actors import CASES, SPECS
from tests.scripted import floats
from tests.train.games import cue_game
from tests.train.runs import refusal, train
from unity_gym._learning.networks import ActorCritic, Encoding
from unity_gym._learning.networks.group_critic import GroupActorCritic
from unity_gym._learning.networks.growth import grown_spec, grown_weights, scene_changes
from unity_gym._learning.networks.soft_actor_critic import SoftActorCritic
from unity_gym._specs import ActionSpec, SensorSpec


def vector(name, size):
    return SensorSpec(name, name, 0, (size,), np.dtype(np.float32))


def networks_of(spec, kind):
    return SoftActorCritic(spec, "ab", 1) if spec.squashed else kind(spec, "ab")


@pytest.mark.parametrize("kind", [ActorCritic, GroupActorCritic])
@pytest.mark.parametrize("name", SPECS)
def test_grown_networks_act_as_they_did(name, kind):
    old, case = SPECS[name], CASES[name]
    before, batch = networks_of(old, kind), cases.batch(case)
    for key, parameter in before.named_parameters():
        parameter.data = torch.from_numpy(cases.weights(key, parameter.shape))
    seen = list(map(torch.from_numpy, cases.observations(case)))
    before.actor.update_normalizer(seen)

    # A new first sensor, a value more in each vector and row, and more of each kind of action.
    grows = [len(x.shape) < 3 and all(x.shape) for x in old.sensors]
    sensors = [
        replace(x, shape=(*x.shape[:-1], x.shape[-1] + g))
        for x, g in zip(old.sensors, grows, strict=True)
    ]
    actions = ActionSpec(old.actions.continuous + 1, (*(n + 1 for n in old.actions.branches), 3))
    fresh = replace(
        old,
        sensors=(vector("added", 7), *sensors),
        encodings=(Encoding(), *old.encodings),
        actions=actions,
    )
    after = networks_of(new := grown_spec(old, fresh), kind)
    weights, own = grown_weights(before.state_dict(), old, new), after.state_dict()
    assert all(tensor.shape == own[key].shape for key, tensor in weights.items())
    assert all(".entities.own" in key for key in own.keys() - weights.keys())
    after.load_state_dict(weights, strict=False)

    wider = [
        torch.cat([x, 0.1 * x[..., :1]], -1) if g else x for x, g in zip(seen, grows, strict=True)
    ]
    memories = torch.from_numpy(batch["memories"]), case.sequence_length
    was, _ = before.actor(seen, torch.ones(cases.ROWS, sum(old.actions.branches)).bool(), *memories)
    masks = torch.ones(cases.ROWS, sum(actions.branches)).bool()
    now, _ = after.actor([torch.randn(cases.ROWS, 7), *wider], masks, *memories)
    (continuous, discrete), (old_continuous, old_discrete) = now.mode(), was.mode()
    torch.testing.assert_close(continuous[:, :-1], old_continuous, atol=1e-4, rtol=0)
    assert discrete[:, :-1].equal(old_discrete)
    assert not continuous[:, -1].any()
    assert (now.branches.probs[:, -1, 0] > 0.98).all()
    for branch, size in enumerate(old.actions.branches):
        assert (now.branches.probs[:, branch, size] < 0.01).all()


def test_a_stack_keeps_each_value_in_its_frame():
    old = replace(
        SPECS["continuous"], sensors=(vector("StackingSensor_size2_VectorSensor_size2", 4),)
    )
    new = replace(old, sensors=(vector("StackingSensor_size3_VectorSensor_size3", 9),))
    name = "actor.body.dense.0.weight"
    grown = grown_weights({name: torch.tensor([[1.0, 2, 3, 4]])}, old, new)
    assert grown[name].tolist() == [[0, 0, 0, 1, 2, 0, 3, 4, 0]]


def test_sensors_of_one_shape_are_told_apart_by_name():
    old = replace(SPECS["few_goals"], sensors=(vector("a", 1), vector("b", 1)))
    new, name = replace(old, sensors=old.sensors[::-1]), "actor.body.dense.0.weight"
    assert scene_changes(old, new) == ["the sensors have another order"]
    assert grown_weights({name: torch.tensor([[1.0, 2]])}, old, new)[name].tolist() == [[2, 1]]


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "poca", "sac"])
def test_a_game_gains_a_value_a_sensor_and_an_action_and_keeps_its_score(scripted, trainer):
    def sees_more(cue, tick, random):
        values = floats([cue, *random.normal(size=2)], "VectorSensor_size3")
        return [floats(5 * random.normal(size=4), "Radar"), values]

    def score(report):
        (scores,) = unity_gym.evaluate(
            "scene", report["behaviors"]["Agent"]["model"], episodes=480
        ).values()
        return scores.mean

    cue_game(scripted)
    old = score(train("scene", "--steps", 4000, "--seed", 0, "--set", f"trainer_type={trainer}"))
    cue_game(scripted, sees_more, branches=(3, 2))
    assert "'Radar' is new" in refusal("scene", "--resume", "--steps", 5000)
    report = train("scene", "--steps", 1, "--initialize-from", "scene", "--run-id", "grown")
    assert "'Radar' is new" in report["notes"][0]
    assert "All its weights are kept" in report["notes"][0]
    assert score(report) > 0.9 * old > 0.8
