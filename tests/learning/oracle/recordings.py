"""Reads what `tools/record_unitys_trainer.py` wrote, and makes our networks for a recorded case."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.learning.oracle import cases
from unity_gym._learning.networks import ActorCritic, NetworkSpec
from unity_gym._learning.networks.group_critic import GroupActorCritic
from unity_gym._learning.networks.soft_actor_critic import SoftActorCritic
from unity_gym._learning.networks.unity_weights import weights_from_unity
from unity_gym._specs import ActionSpec, SensorSpec

TOLERANCE = 1e-4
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
        squashed=case.trainer == "sac",
        **case.network_settings,
    )


class Recorded:
    """A case's recording. In it, a tensor's name starts with that of its module in a checkpoint."""

    def __init__(self, case, name=None):
        self.case, self.arrays = case, recording(name or case.name)
        self.shapes = json.loads(self.arrays["shapes"].item())

    def under(self, prefix):
        """The arrays whose names start so, by the rest of their names."""
        names = [name for name in self.arrays if name.startswith(prefix)]
        return {name.removeprefix(prefix): self.arrays[name] for name in names}

    def new_networks(self):
        kinds = {
            "ppo": ActorCritic,
            "poca": GroupActorCritic,
            "sac": partial(SoftActorCritic, alpha=1),
        }
        return kinds[self.case.trainer](spec_of(self.case), self.case.signals)

    def networks(self):
        """Ours, with the weights and the normalizer that Unity's had."""
        networks = self.new_networks()
        state = weights_from_unity(networks, self.modules())
        assert networks.state_dict().keys() - state.keys() <= {"log_alphas"}
        networks.load_state_dict(state, strict=False)
        return networks

    def by_unitys_names(self, networks, tensors, convert=weights_from_unity):
        """Rearrange a tensor for each of our parameters into a flat one for each of Unity's."""
        sizes = [int(np.prod(shape)) for shape in self.shapes.values()]
        places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        by_name = dict(zip(self.shapes, places, strict=True))
        shaped = {name: each.reshape(self.shapes[name]) for name, each in by_name.items()}
        sources, flat = convert(networks, self.modules(shaped)), np.full(sum(sizes), np.nan)
        for name, tensor in tensors.items():
            flat[sources[name].numpy()] = tensor.detach().numpy()
        return {name: flat[each] for name, each in by_name.items()}

    def modules(self, parameters=None):
        """Return Unity's checkpoint."""
        weights = parameters or {name: cases.weights(name, x) for name, x in self.shapes.items()}
        modules = {}
        for name, values in {**weights, **self.under("state/")}.items():
            module, key = name.split("/")
            modules.setdefault(module, {})[key] = torch.from_numpy(values)
        return {"Optimizer:critic": modules.get("Policy")} | modules

    def assert_first_sizes(self, new_networks, ours=(), convert=weights_from_unity):
        """Hold the size of each parameter's first weights to Unity's, or to that in `ours`."""
        torch.manual_seed(0)
        draws = []
        for _ in range(cases.INITIALIZATIONS):
            networks = new_networks()
            draws.append(self.by_unitys_names(networks, dict(networks.named_parameters()), convert))
        expected = dict(zip(self.shapes, self.arrays["first_sizes"], strict=True)) | dict(ours)
        for name, size in expected.items():
            values = np.concatenate([draw[name] for draw in draws])
            actual = np.sqrt(np.mean(values**2))
            assert actual == pytest.approx(size, rel=4 / np.sqrt(len(values))), name

    def assert_gradients(self, networks):
        """Hold ours to Unity's, for each parameter that has one there."""
        ours = {name: x.grad for name, x in networks.named_parameters() if x.grad is not None}
        gradients = self.by_unitys_names(networks, ours)
        assert self.under("gradient/")
        for name, expected in self.under("gradient/").items():
            gradient = gradients[name]
            places = cases.gradient_places(name, len(gradient), len(expected))
            # A small gradient is held to its own size, down to the rounding of the sums in it.
            tolerance = TOLERANCE * np.clip(np.abs(gradient).max(), 1e-2, 1)
            assert_close(gradient[places], expected, name, tolerance)


def tensors(arrays):
    return [torch.from_numpy(array) for array in arrays]


def inputs_of(case):
    batch = cases.batch(case)
    return tensors(cases.observations(case)), dict(zip(batch, tensors(batch.values()), strict=True))


def assert_close(actual, expected, what, tolerance=TOLERANCE):
    actual = actual.detach().numpy() if isinstance(actual, torch.Tensor) else actual
    assert actual.shape == expected.shape, what
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=what)
