"""A model in Unity's format, run on sensors as they are decoded."""

import math
import os
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.summary import actions_in_words
from unity_gym._files import expanded_path
from unity_gym._reporting import in_python
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec, all_sensors
from unity_gym._ticks import Actions, Observations
from unity_gym.onnx._runtime import format2
from unity_gym.onnx._runtime.barracuda import as_barracuda_stores, transposed_inputs
from unity_gym.onnx._runtime.loading import (
    MAX_AGENT_BYTES,
    new_session,
    parsed_model,
    run,
    too_large,
)

FORMAT_VERSION = 3
UNREAD_INPUTS = "unity_gym.unread_inputs"  # a metadata key: the sensors that training left out
PACKAGE = "unity_gym.package"  # a metadata key: the ML-Agents package that the file was made for
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
_MAX_BRANCHES = 2**20
_TRAIN_AGAIN = "Train it again with mlagents-learn 0.26 or later."
_OTHER_MODEL = "Use a model that was trained for this behavior."
_Floats = NDArray[np.float32]


class _Port(NamedTuple):
    type: str
    shape: list[int | str | None]
    row: tuple[int, ...]  # the shape for one agent


def input_name(sensor: SensorSpec) -> str:
    """Return the name of the model's input for this sensor."""
    return f"obs_{sensor.position}"


def input_shape(sensor: SensorSpec) -> tuple[int, ...]:
    """Return that input's shape for one agent: images are channel-first."""
    return (sensor.shape[2], *sensor.shape[:2]) if len(sensor.shape) == 3 else sensor.shape


def describe(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return what a model takes and gives, as data for JSON. Older formats are described too."""
    return Model.read(path).description()


class Model:
    """A loaded model, with what its constants declare. It keeps no state between runs.

    Attributes:
        label: How messages name it.
        sensor_shapes: The shape for one agent of each input that sensors fill.
    """

    def __init__(self, data: bytes, label: str, folder: Path | None = None) -> None:
        self.label = label
        model = parsed_model(data, label, folder)
        trial = new_session(model, label, capped=True)
        try:
            self._inputs = {each.name: _port(each) for each in trial.get_inputs()}
            self._outputs = {each.name: _port(each) for each in trial.get_outputs()}
            self._unread = trial.get_modelmeta().custom_metadata_map.get(UNREAD_INPUTS, "")
        except UnicodeDecodeError:
            raise ValueError(f"{label} is damaged: a name in it is not text.") from None
        self._check_ports()
        # As Unity does, run it once on zeros to read the constants.
        outputs = run(trial, {name: self._zeros(name, 1) for name in self._inputs}, label)
        self._output_sizes = {name: np.size(values) for name, values in outputs.items()}
        (self.version,) = self._constant(outputs, "version_number", is_single=True)
        (self.memory_size,) = self._constant(outputs, "memory_size", is_single=True)
        self.actions = self._declared_actions(outputs)
        names = [f"obs_{position}" for position in range(len(self._inputs))]
        if self.version == 2:
            names = list(filter(format2.SENSOR_INPUT.fullmatch, self._inputs))
        self.sensor_shapes = {n: self._inputs[n].row for n in names if n in self._inputs}
        self._transposed = transposed_inputs(model.graph, self.sensor_shapes)
        self._session = new_session(model, label)
        self._random = np.random.default_rng()

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Model":
        """Load a file, and the file of weights beside it if it has one."""
        file = expanded_path(path)
        return cls(file.read_bytes(), repr(str(file)), file.resolve().parent)

    @property
    def has_best_actions(self) -> bool:
        """Whether it can act without sampling. Models from older trainers cannot."""
        return any(name.startswith("deterministic_") for name in self._outputs)

    def description(self) -> dict[str, Any]:
        """Return the signature and the constants."""
        inputs, outputs = (
            [
                {
                    "name": name,
                    "dtype": _TYPES.get(port.type, port.type.removeprefix("tensor(").rstrip(")")),
                    "shape": port.shape,
                }
                for name, port in ports.items()
            ]
            for ports in (self._inputs, self._outputs)
        )
        return {
            "format_version": self.version,
            "inputs": inputs,
            "outputs": outputs,
            "continuous_actions": self.actions.continuous,
            "discrete_branches": list(self.actions.branches),
            "memory_size": self.memory_size,
        }

    def check_playable(self) -> None:
        """Raise `ValueError` unless the model has the inputs and outputs that it declares."""
        if self.version not in (2, FORMAT_VERSION):
            raise ValueError(
                f"{self.label} has model format {self.version}, but only formats 2 and 3 can be "
                "run."
            )
        if self.version == 2 and self.memory_size:
            raise ValueError(
                f"{self.label} has model format 2 and a memory, which Unity does not support "
                f"since package 2.0. {_TRAIN_AGAIN}"
            )
        if self.version == 2 and "epsilon" in self._inputs:
            raise self._from_tensorflow()
        spec, memory = self.actions, self.memory_size
        discrete = sum(spec.branches) if self.version == 2 else len(spec.branches)
        widths = [("action_masks", sum(spec.branches))]
        widths += [("recurrent_in", memory), ("recurrent_out", memory)]
        for name, width in ("continuous_actions", spec.continuous), ("discrete_actions", discrete):
            widths += [(self._output_for(name, best), width) for best in (True, False)]
        sizes = {name: math.prod(port.row) for name, port in self._inputs.items()}
        sizes |= self._output_sizes
        if missing := sorted({name for name, width in widths if width and name not in sizes}):
            raise ValueError(f"{self.label} is incomplete: it lacks {missing}. Export it again.")
        for name, width in widths:
            if width and sizes[name] != width:
                raise ValueError(
                    f"{self.label} has {sizes[name]:,} values in {name}, but it declares "
                    f"{width:,}. Export it again."
                )
        known = {*self.sensor_shapes, "action_masks", "recurrent_in"}
        if unknown := sorted(self._inputs.keys() - known):
            raise ValueError(f"{self.label} has inputs that no sensor fills: {unknown}.")

    def check_fits(self, behavior: BehaviorSpec) -> None:
        """Raise `ValueError` unless the model was made for these sensors and actions."""
        mismatch = f"{self.label} does not fit the behavior {behavior.key!r}"
        sensors = all_sensors(behavior)
        shapes = {input_name(sensor): input_shape(sensor) for sensor in sensors}
        taken, own, needed = self.sensor_shapes, self.actions, behavior.actions
        if self.version == 2:
            shapes, taken = format2.input_shapes([*shapes.values()]), format2.without_empty(taken)
            if own.branches == (sum(needed.branches),):  # the file has only the sum
                own = replace(own, branches=needed.branches)
        if shapes != taken:
            raise ValueError(
                f"{mismatch}: the model takes the shapes {taken}, but the sensors have {shapes}. "
                f"{_OTHER_MODEL}"
            )
        if needed != own:
            raise ValueError(
                f"{mismatch}: the model's actions are {actions_in_words(own)}, but the behavior's "
                f"are {actions_in_words(needed)}. {_OTHER_MODEL}"
            )
        for sensor in behavior.skipped_sensors:
            if input_name(sensor) not in self._unread.split():
                option = in_python("sensors=", "--sensor")
                raise ValueError(f"{mismatch}: it reads {sensor.key!r}, which {option} leaves out.")

    def decide(
        self,
        names: Sequence[str],
        observations: Observations,
        masks: NDArray[np.bool_],
        memories: _Floats,
        deterministic: bool,
        spec: ActionSpec,
    ) -> tuple[Actions, _Floats]:
        """Return the actions and the next memories, given observations for the inputs `names`."""
        rows, sensors = len(memories), list(map(_as_model_input, observations))
        is_old = self.version == 2
        feed = format2.inputs_of(sensors) if is_old else dict(zip(names, sensors, strict=True))
        for name in self._transposed & feed.keys():
            # A wrong shape is left for `run` to report.
            if feed[name].shape[1:] == self.sensor_shapes[name]:
                feed[name] = np.ascontiguousarray(as_barracuda_stores(feed[name]))
        feed["recurrent_in"] = memories
        if spec.branches:
            feed["action_masks"] = masks.astype(np.float32)
        inputs = {n: feed[n] if n in feed else self._zeros(n, rows) for n in self._inputs}
        outputs = run(self._session, inputs, self.label)

        def output(name: str, width: int) -> Any:
            if not width:
                return np.empty((rows, 0))
            return outputs[self._output_for(name, deterministic)].reshape(rows, width)

        if is_old and spec.branches:
            scores = output("discrete_actions", sum(spec.branches))
            random = None if deterministic else self._random
            discrete = format2.choices_from(scores, spec, masks, random)
        else:
            discrete = output("discrete_actions", len(spec.branches)).astype(np.int32)
        continuous = output("continuous_actions", spec.continuous).astype(np.float32)
        return Actions(continuous, discrete), outputs.get("recurrent_out", memories)

    def _output_for(self, name: str, deterministic: bool) -> str:
        if deterministic and f"deterministic_{name}" in self._outputs:
            return f"deterministic_{name}"
        has_one_output = not self._outputs.keys() & {"continuous_actions", "discrete_actions"}
        return "action" if self.version == 2 and has_one_output else name  # up to package 1.6

    def _check_ports(self) -> None:
        if "version_number:0" in self._outputs:
            raise self._from_tensorflow()
        if missing := sorted({"version_number", "memory_size"} - self._outputs.keys()):
            raise ValueError(
                f"{self.label} is not an ML-Agents model: it has no output {' or '.join(missing)}. "
                "unity_gym.onnx.export writes one from Stable-Baselines3."
            )
        if not all(port.type.startswith("tensor(") for port in self._outputs.values()):
            raise ValueError(f"{self.label} is not an ML-Agents model: an output is not a tensor.")
        sides = ([side or 1 for side in port.row] for port in self._inputs.values())
        if 4 * sum(map(math.prod, sides)) > MAX_AGENT_BYTES:
            raise too_large(self.label)

    def _from_tensorflow(self) -> ValueError:
        return ValueError(
            f"{self.label} is from Unity's TensorFlow trainer, whose models OnnxPolicy does not "
            f"run. {_TRAIN_AGAIN}"
        )

    def _constant(self, outputs: dict[str, Any], name: str, is_single: bool = False) -> list[int]:
        values = np.ravel(outputs.get(name, ()))
        is_sized = values.size == 1 if is_single else values.size <= _MAX_BRANCHES
        is_numbers = is_sized and values.dtype.kind in "biuf"
        if not (is_numbers and all(0 <= n < 2**31 for n in values.tolist())):
            shown = reprlib.repr(values[:9].tolist())
            raise ValueError(f"{self.label} is damaged: its {name} is {shown}.")
        return [int(n) for n in values]

    def _declared_actions(self, outputs: dict[str, Any]) -> ActionSpec:
        continuous = self._constant(outputs, "continuous_action_output_shape")
        branches = self._constant(outputs, "discrete_action_output_shape")
        if "is_continuous_control" in outputs and not continuous + branches:  # up to package 1.6
            size = self._constant(outputs, "action_output_shape")
            is_continuous = any(self._constant(outputs, "is_continuous_control"))
            continuous, branches = (size, []) if is_continuous else ([], size)
        return ActionSpec(sum(continuous), tuple(filter(None, branches)))

    def _zeros(self, name: str, rows: int) -> _Floats:
        return np.zeros((rows, *self._inputs[name].row), np.float32)


def _port(declared: Any) -> _Port:
    row = tuple(size if isinstance(size, int) else 1 for size in declared.shape[1:])
    return _Port(declared.type, declared.shape, row)


def _as_model_input(sensor: NDArray[Any]) -> _Floats:
    values = sensor / np.float32(255) if sensor.dtype == np.uint8 else sensor
    if values.ndim == 4:
        values = values.transpose(0, 3, 1, 2)
    return np.ascontiguousarray(values, np.float32)
