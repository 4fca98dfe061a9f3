"""Actors of every kind, and their exports run as Unity runs them."""

from dataclasses import replace

import numpy as np
import onnxruntime
import torch

from tests.learning.oracle import cases
from tests.learning.oracle.recordings import spec_of
from unity_gym._learning.networks import Actor, Encoding
from unity_gym._specs import BehaviorSpec

CASES = {case.name: case for case in cases.CASES + cases.SAC_CASES}
OF_UNITY = {name: spec_of(case) for name, case in CASES.items()}
NORMALIZED, PLAIN = Encoding(normalized=True), Encoding()
# Beside those of Unity's trainer, the networks that the runs of release 0.2.0 have.
OTHERS = {
    "memory_first": ("memory", {"memory_first": True}),
    "memory_first_with_goals": ("everything", {"memory_first": True}),
    "no_layers": ("hybrid", {"num_layers": 0}),
    "flat_sensors": ("two_buffers", {"encodings": (NORMALIZED, PLAIN, PLAIN, NORMALIZED)}),
    "normalized_grid": ("match3", {"encodings": (Encoding("match3", True, 8),)}),
}
SPECS = OF_UNITY | {name: replace(OF_UNITY[like], **own) for name, (like, own) in OTHERS.items()}
CASES |= {name: CASES[like] for name, (like, _) in OTHERS.items()}


def behavior_of(spec):
    return BehaviorSpec("Agent?team=0", spec.sensors, spec.actions)


def shaken(spec):
    """Return an actor whose weights are large enough for each layer to change its actions."""
    actor = Actor(spec)
    for name, parameter in actor.named_parameters():
        parameter.data = torch.from_numpy(cases.weights(name, parameter.shape))
    return actor


def actor_of(name):
    actor = shaken(SPECS[name])
    for sensors in cases.normalizer_batches(CASES[name]):
        actor.update_normalizer(list(map(torch.from_numpy, sensors)))
    return actor


def as_unity_feeds(values, package):
    if values.ndim == 4:
        values = values.transpose(0, 3, 1, 2) / (255 if values.dtype == np.uint8 else 1)
    elif values.ndim == 3 and package < "3":  # Barracuda stores entities transposed
        rows, slots, size = values.shape
        values = values.reshape(rows, size, slots).transpose(0, 2, 1)
    return np.ascontiguousarray(values, np.float32)


def outputs_of(data, package, sensors, masks, memories):
    """Return all of a model's outputs, by name."""
    feed = {f"obs_{index}": as_unity_feeds(each, package) for index, each in enumerate(sensors)}
    feed |= {"action_masks": np.float32(masks), "recurrent_in": np.float32(memories[:, None])}
    session = onnxruntime.InferenceSession(data)
    values = session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})
    return dict(zip([each.name for each in session.get_outputs()], values, strict=True))
