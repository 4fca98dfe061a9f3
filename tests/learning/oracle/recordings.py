"""Reads what `tools/record_unitys_trainer.py` wrote, and makes our networks for a recorded case."""

import json
import os
from pathlib import Path

import numpy as np
import torch

from tests.learning.oracle import cases
from unity_gym._learning.networks import ActorCritic, NetworkSpec
from unity_gym._learning.networks.unity_weights import actor_critic_state
from unity_gym._specs import ActionSpec, SensorSpec

FOLDER = Path(os.environ.get("UNITY_GYM_RECORDINGS") or Path(__file__).with_name("recordings"))


def recording(name):
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)


def spec_of(case):
    sensors = [
        SensorSpec(
            f"{kind}_{index}",
            f"{kind}_{index}",
            index,
            shape,
            np.dtype(np.uint8 if kind == "camera" else np.float32),
            is_goal,
            dimension_properties=cases.BUFFER_PROPERTIES if kind == "buffer" else (),
        )
        for index, (kind, shape, is_goal) in enumerate(case.sensors)
    ]
    return NetworkSpec.for_sensors(
        sensors,
        ActionSpec(case.continuous, case.branches),
        memory_size=case.memory_size,
        shared_critic=case.shared_critic,
        **case.network_settings,
    )


class Recorded:
    """A case's recording. Unity's tensors are named `actor/...` and `critic/...` in it."""

    def __init__(self, case):
        self.case, self.arrays = case, recording(case.name)
        self.shapes = json.loads(self.arrays["shapes"].item())

    def under(self, prefix):
        """The arrays whose names start so, by the rest of their names."""
        names = [name for name in self.arrays if name.startswith(prefix)]
        return {name.removeprefix(prefix): self.arrays[name] for name in names}

    def new_networks(self):
        return ActorCritic(spec_of(self.case), self.case.signals)

    def networks(self):
        """Ours, with the weights and the normalizer that Unity's had."""
        networks = self.new_networks()
        weights = {name: cases.weights(name, shape) for name, shape in self.shapes.items()}
        networks.load_state_dict(self._converted(networks, weights))
        return networks

    def by_unitys_names(self, networks, tensors):
        """Rearrange a tensor for each of our parameters into a flat one for each of Unity's."""
        sizes = [int(np.prod(shape)) for shape in self.shapes.values()]
        places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        by_name = dict(zip(self.shapes, places, strict=True))
        shaped = {name: each.reshape(self.shapes[name]) for name, each in by_name.items()}
        sources, flat = self._converted(networks, shaped), np.full(sum(sizes), np.nan)
        for name, tensor in tensors.items():
            flat[sources[name].numpy()] = tensor.detach().numpy()
        return {name: flat[each] for name, each in by_name.items()}

    def _converted(self, networks, parameters):
        states = {"actor": {}, "critic": {}}
        for name, values in {**parameters, **self.under("normalizer/")}.items():
            network, key = name.split("/")
            states[network][key] = torch.from_numpy(values)
        return actor_critic_state(networks, states["actor"], states["critic"] or states["actor"])
