"""Fits trained weights to a game whose sensors or actions have changed.

Each input and output gets a label that outlasts the change, and keeps its weights. A new input has
no effect at first, and a new action is unlikely or near zero.
"""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import torch
from torch import Tensor

from unity_gym._learning.networks.attention import EMBEDDING_SIZE
from unity_gym._learning.networks.normalizer import float_shape
from unity_gym._learning.networks.spec import NetworkSpec
from unity_gym._specs import BehaviorSpec, SensorSpec

Labels: TypeAlias = list[Any]

_UNLIKELY = -5.0  # a new choice's logit, against the old ones'
_LOG_STD, _NEW_LOG_STD = "actor.head.log_std", -1.5
_FIRST_MOMENTS = {"count": 1, "mean": 0, "variance": 1}


def scene_changes(old: NetworkSpec, new: NetworkSpec | BehaviorSpec) -> list[str]:
    """Name each difference between the sensors and actions of the two."""
    sources, changes = _sources(old.sensors, new.sensors), []
    for index, sensor in enumerate(new.sensors):
        if index not in sources:
            changes.append(f"the sensor {sensor.key!r} is new")
        elif (before := old.sensors[sources[index]].shape) != sensor.shape:
            changes.append(
                f"the sensor {sensor.key!r} had the shape {before}, and has {sensor.shape}"
            )
    gone = [each for index, each in enumerate(old.sensors) if index not in sources.values()]
    changes += [f"the sensor {sensor.key!r} is gone" for sensor in gone]
    if list(sources.values()) != sorted(sources.values()):
        changes.append("the sensors have another order")
    if old.actions != new.actions:
        changes.append(f"the actions were {old.actions}, and are {new.actions}")
    return changes


def grown_spec(old: NetworkSpec, fresh: NetworkSpec) -> NetworkSpec:
    """Return the old networks with the sensors and actions of `fresh`."""
    sources = _sources(old.sensors, fresh.sensors)
    encodings = [
        old.encodings[sources[index]] if index in sources else encoding
        for index, encoding in enumerate(fresh.encodings)
    ]
    return replace(old, sensors=fresh.sensors, actions=fresh.actions, encodings=tuple(encodings))


def grown_weights(
    weights: Mapping[str, Tensor], old: NetworkSpec, new: NetworkSpec
) -> dict[str, Tensor]:
    """Return the weights for `new`. Those of a new image or buffer are left out."""
    sources = _sources(old.sensors, new.sensors)
    before, after = _Axes(old, {i: i for i in range(len(old.sensors))}), _Axes(new, sources)
    grown = {}
    for name, tensor in weights.items():
        found = re.search(r"\.(moments|images|embeddings)\.(\d+)\.", name)
        if not found:
            grown[name] = _grown_layer(name, tensor, before, after)
            continue
        kind, source = found[1], int(found[2])
        source = before.buffers[source] if kind == "embeddings" else source
        for index in [index for index in sources if sources[index] == source]:
            if kind == "moments":
                fill = _FIRST_MOMENTS[name.rpartition(".")[2]]
                labels = before.values(source), after.values(index)
                tensor = _placed(tensor.flatten(), 0, *labels, fill)
                tensor = tensor.reshape(float_shape(new.sensors[index]))
            elif kind == "embeddings":
                if index not in after.buffers:
                    continue
                if tensor.ndim == 2:
                    tensor = _placed(tensor, 1, before.row(source), after.row(index))
                index = after.buffers.index(index)
            grown[f"{name[: found.start(2)]}{index}{name[found.end(2) :]}"] = tensor
    if new.actions.continuous and not old.actions.continuous:
        first = torch.full([new.actions.continuous], _NEW_LOG_STD)
        if new.squashed:
            rows = torch.zeros_like(grown["actor.head.linear.weight"][: len(first)])
            return grown | {f"{_LOG_STD}_layer.weight": rows, f"{_LOG_STD}_layer.bias": first}
        grown[_LOG_STD] = first
    return grown


class _Axes:
    """The labels of one side. A sensor is known by its index on the old side."""

    def __init__(self, spec: NetworkSpec, sources: Mapping[int, int]) -> None:
        self.spec, self._sources, actions = spec, sources, spec.actions
        self.buffers = [i for i, each in enumerate(spec.encodings) if each.kind == "entities"]
        plain = [index for index in range(len(spec.sensors)) if index not in self.buffers]
        is_hyper = spec.goal_conditioning_type == "hyper"
        goals = [index for index in plain if is_hyper and spec.sensors[index].is_goal]
        self.own, self.goals = (list(self._features(each)) for each in (plain, goals))
        self.features = self.own + _numbered("entities", EMBEDDING_SIZE * bool(self.buffers))
        self.continuous = _numbered("continuous", actions.continuous)
        self.choices = [x for b, size in enumerate(actions.branches) for x in _numbered(b, size)]

    def values(self, index: int) -> Labels:
        """A game adds values at the end of each frame, and older frames before the others."""
        sensor, source = self.spec.sensors[index], self._sources.get(index, "new")
        *places, width = float_shape(sensor) or (1,)
        frames = range(-sensor.stack, 0) if width % sensor.stack == 0 else [-1]
        row = [(frame, value) for frame in frames for value in range(width // len(frames))]
        return [(source, *places, place, *x) for place in range(math.prod(places)) for x in row]

    def row(self, index: int) -> Labels:
        own = _numbered("own", EMBEDDING_SIZE * bool(self.own))
        return own + _numbered("value", self.spec.sensors[index].shape[1])

    def inputs_of(self, name: str) -> Labels | None:
        """Return what the columns of a layer read, if that is the sensors."""
        spec = self.spec
        if spec.memory_size and (spec.memory_first or not spec.num_layers):
            first = r"body\.memory\.lstm\.weight_ih_l0"
        elif spec.num_layers:
            first = r"body\.dense\.0\.weight"
        else:
            first = r"(head\.linear|head\.log_std_layer|heads)\.weight"
        readers = {
            r".*entities\.own\.0\.weight": self.own,
            r".*hyper\.embedding\.0\.weight": self.goals,
            r"critic\.observer\.weight": self.features,
            r"critic\.doer\.weight": self.features + self.continuous + self.choices,
            rf"(actor|critic)\.{first}": self.features,
            rf"(critics|targets)\.\d\.{first}": self.features + self.continuous,
        }
        return next((own for names, own in readers.items() if re.fullmatch(names, name)), None)

    def _features(self, indices: Sequence[int]) -> Iterator[Any]:
        for index in indices:
            if size := self.spec.encodings[index].size:  # an image of another size is new
                image = self._sources.get(index, "new"), self.spec.sensors[index].shape
                yield from _numbered(image, size)
            else:
                yield from self.values(index)


def _grown_layer(name: str, tensor: Tensor, old: _Axes, new: _Axes) -> Tensor:
    if (before := old.inputs_of(name)) and (after := new.inputs_of(name)):
        tensor = _placed(tensor, 1, before, after)
    if ".hyper.weights." in name and old.spec.num_layers == 1:  # its rows make the first layer
        first = name.replace(name[name.index("hyper") :], "dense.0.weight")
        before, after = old.inputs_of(first) or [], new.inputs_of(first) or []
        matrix = tensor.reshape(-1, old.spec.hidden_units, *tensor.shape[1:])
        return _placed(matrix, 0, before, after).flatten(0, 1)
    if name.startswith(_LOG_STD):
        fill = _NEW_LOG_STD if tensor.ndim == 1 else 0
        return _placed(tensor, 0, old.continuous, new.continuous, fill)
    if name.startswith("actor.head.linear"):
        return _grown_actions(tensor, old, new)
    if re.match(r"(critics|targets)\.\d\.heads", name):
        before, after = (each.choices or ["all"] for each in (old, new))
        by_signal = tensor.reshape(-1, len(before), *tensor.shape[1:])
        return _placed(by_signal, 1, before, after, by_signal.mean(1, keepdim=True)).flatten(0, 1)
    if name == "log_alphas":
        before, after = (list(range(1 + len(x.spec.actions.branches))) for x in (old, new))
        return _placed(tensor, 0, before, after, tensor.min())
    return tensor


def _grown_actions(tensor: Tensor, old: _Axes, new: _Axes) -> Tensor:
    """A new choice follows the mean of its branch, from below. A new branch takes its first."""
    before, after = old.continuous + old.choices, new.continuous + new.choices
    grown = _placed(tensor, 0, before, after)
    for row, (branch, choice) in enumerate(after):
        if branch != "continuous" and (branch, choice) not in before:
            others = [at for at, label in enumerate(before) if label[0] == branch]
            grown[row] = tensor[others].mean(0) if others else 0
            if tensor.ndim == 1 and choice:
                grown[row] += _UNLIKELY - math.log(new.spec.actions.branches[branch] - 1)
    return grown


def _placed(tensor: Tensor, axis: int, old: Labels, new: Labels, fill: Any = 0) -> Tensor:
    """Return the tensor with the new labels along an axis. One with other labels stays as it is."""
    if tensor.shape[axis] != len(old):
        return tensor
    places = {label: place for place, label in enumerate(old)}
    spare = tensor.new_zeros([1 if at == axis else n for at, n in enumerate(tensor.shape)]) + fill
    chosen = torch.tensor([places.get(label, len(old)) for label in new], dtype=torch.long)
    return torch.cat([tensor, spare], axis).index_select(axis, chosen)


def _numbered(kind: Hashable, count: int) -> Labels:
    return [(kind, number) for number in range(count)]


def _sources(old: Sequence[SensorSpec], new: Sequence[SensorSpec]) -> dict[int, int]:
    """Return the old index of each sensor that has one. A renamed one is known by its shape."""
    sources: dict[int, int] = {}
    identities: tuple[Callable[[SensorSpec], object], ...] = (
        lambda sensor: (sensor.name, sensor.shape),
        # Unity writes a vector's size, and that of a stack, into the name.
        lambda sensor: (
            re.sub(r"StackingSensor_size\d+_|_size\d+", "", sensor.name),
            len(sensor.shape),
        ),
        lambda sensor: sensor.shape,
    )
    for identity in identities:
        for index, sensor in enumerate(new):
            free = (at for at in range(len(old)) if at not in sources.values())
            source = next((at for at in free if identity(old[at]) == identity(sensor)), None)
            if index not in sources and source is not None:
                sources[index] = source
    return dict(sorted(sources.items()))
