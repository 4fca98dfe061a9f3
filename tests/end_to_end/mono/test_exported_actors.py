"""On each package, an exported `Actor` takes the actor's own actions through whole episodes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from tests.onnx.actors import shaken  # noqa: E402
from unity_gym import UnityAsyncEnv  # noqa: E402
from unity_gym._envs.interface import EnvInterface  # noqa: E402
from unity_gym._learning.networks import NetworkSpec  # noqa: E402
from unity_gym._ticks import Actions  # noqa: E402
from unity_gym.onnx import OnnxPolicy  # noqa: E402
from unity_gym.onnx._export.actor_model import actor_bytes  # noqa: E402

WITH_MEMORY = {"memory_size": 12}
FIRST = WITH_MEMORY | {"memory_first": True}
ANY_IMAGE = {"vis_encode_type": "fully_connected"}
SCENES = {  # each with how many episodes to play, and the settings of its actors
    "visual": (4, [ANY_IMAGE, ANY_IMAGE | WITH_MEMORY]),  # cameras, grids, a buffer and a goal
    "visual_hybrid": (6, [ANY_IMAGE, ANY_IMAGE | FIRST]),
    "like_gridworld": (
        18,
        [{"vis_encode_type": kind} for kind in ("simple", "nature_cnn", "resnet", "match3")],
    ),
    "learn_recall": (64, [{}, WITH_MEMORY, FIRST]),  # masked hybrid actions, at offsets
}
# Not "volume": its values are in the hundreds, so every action would be clipped to the same one.
SENSORS = {"visual": ["rgb_png", "gray_float", "grid_png", "buffer", "goal"]}


class ExportedActor:
    """An actor with a memory for each slot, beside its export."""

    def __init__(self, batch, package, path, memory_first=False, **settings):
        behavior = batch.spaces.behavior
        spec = NetworkSpec.for_sensors(
            behavior.sensors, behavior.actions, normalize=True, hidden_units=16, **settings
        )
        self.actor = shaken(replace(spec, memory_first=memory_first))
        self.actor.update_normalizer(sensors_of(batch))
        path.write_bytes(actor_bytes(self.actor, behavior, package))
        self.policy, self.memories, self.taken = OnnxPolicy(path), {}, set()

    @torch.no_grad()
    def act(self, batch):
        """Return the export's actions, which must be the actor's."""
        for slot in batch.slots[batch.episode_starts]:
            self.memories[slot] = torch.zeros(self.actor.spec.memory_size)
        memories = torch.stack([self.memories[slot] for slot in batch.slots])
        policy, memories = self.actor(sensors_of(batch), torch.from_numpy(batch.masks), memories)
        self.memories.update(zip(batch.slots, memories, strict=True))
        continuous, discrete = policy.mode()
        own = Actions(self.actor.env_actions(continuous).numpy(), discrete.numpy())
        self.taken.update(map(tuple, np.hstack([own.continuous, own.discrete])))

        expected, actions = batch.spaces.actions.to_batch(own), self.policy(batch)
        if isinstance(actions, dict):
            assert_array_equal(actions["discrete"], expected["discrete"])
            assert_allclose(actions["continuous"], expected["continuous"], atol=1e-5)
        else:
            assert_allclose(actions, expected, atol=1e-5)
        return actions


def sensors_of(batch):
    return list(map(torch.from_numpy, batch.spaces.observations.sensor_values(batch.observations)))


@pytest.mark.parametrize("version", ["2.0.1", "3.0.0", "4.0.0"])
@pytest.mark.parametrize("scene", SCENES)
def test_an_export_acts_as_its_actor(real_player, tmp_path, scene, version):
    (episodes, settings), actors = SCENES[scene], []
    with UnityAsyncEnv(real_player(scene, version), seed=0, sensors=SENSORS.get(scene)) as env:
        env.async_reset()
        while episodes > 0:
            ((key, batch),) = env.recv().items()
            package = EnvInterface(env).agent_info(key).package_version
            actors = actors or [
                ExportedActor(batch, package, tmp_path / f"{index}.onnx", **own)
                for index, own in enumerate(settings)
            ]
            episodes -= len(batch.ended)
            chosen = [actor.act(batch) for actor in actors if len(batch)]
            env.send({key: chosen[-1]} if chosen else {})

    assert package.split(".")[0] == version[0]
    assert all(len(actor.taken) > 1 for actor in actors)
    if scene == "visual":
        assert all(each.actor.encoder.entities and each.actor.body.hyper for each in actors)
