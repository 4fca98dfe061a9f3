"""A model in Unity's format, run on sensors as they are decoded."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._ticks import Actions, Observations
from unity_gym.onnx._barracuda import as_barracuda_stores, transposed_inputs

FORMAT_VERSION = 3
UNREAD_INPUTS = "unity_gym.unread_inputs"  # a metadata key: the sensors that training left out
PACKAGE = "unity_gym.package"  # a metadata key: the ML-Agents package that the file was made for
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
_Floats = NDArray[np.float32]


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
        sensor_shapes: The shape for one agent of each `obs_<i>` input, in Unity's order.
    """

    def __init__(self, data: bytes, label: str) -> None:
        self.label = label
        if data.startswith(b"version https://git-lfs"):
            raise ValueError(f"{label} is a Git LFS pointer, not the model. Run `git lfs pull`.")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Unity's recurrent models misdeclare an output's shape
        options.intra_op_num_threads = 1  # idle threads spin, on the cores that the players need
        try:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no other base
            raise ValueError(f"{label} is cut short or is not an ONNX model: {error}") from None
        self._inputs = {each.name: each for each in self._session.get_inputs()}
        self._outputs = {each.name: each for each in self._session.get_outputs()}
        if missing := sorted({"version_number", "memory_size"} - self._outputs.keys()):
            raise ValueError(
                f"{label} is not an ML-Agents model: it has no output {' or '.join(missing)}. "
                "unity_gym.onnx.export writes one from Stable-Baselines3."
            )
        names = [f"obs_{position}" for position in range(len(self._inputs))]
        self.sensor_shapes = {n: self._zeros(n, 1).shape[1:] for n in names if n in self._inputs}
        self._transposed = transposed_inputs(data, self.sensor_shapes)
        self._unread = self._session.get_modelmeta().custom_metadata_map.get(UNREAD_INPUTS, "")
        # As Unity does, run it once on zeros to read the constants.
        declared = {
            name: values.astype(int).ravel().tolist()
            for name, values in self._run({}, 1).items()
            if name in ("version_number", "memory_size") or name.endswith("action_output_shape")
        }
        self.version: int = declared["version_number"][0]
        self.memory_size: int = declared["memory_size"][0]
        continuous = declared.get("continuous_action_output_shape", [])
        branches = declared.get("discrete_action_output_shape", [])
        if "is_continuous_control" in self._outputs:  # up to package 1.6
            is_continuous = self._run({}, 1)["is_continuous_control"].any()
            size = declared.get("action_output_shape", [])
            if not continuous + branches:
                continuous, branches = (size, []) if is_continuous else ([], size)
        self.actions = ActionSpec(sum(continuous), tuple(filter(None, branches)))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Model":
        """Load a file."""
        file = Path(path).expanduser()
        return cls(file.read_bytes(), repr(str(file)))

    @property
    def has_best_actions(self) -> bool:
        """Whether it can act without sampling. Those of older trainers cannot."""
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
        """Raise `ValueError` unless the model has all that format 3 demands."""
        if self.version != FORMAT_VERSION:
            raise ValueError(
                f"{self.label} has model format {self.version}, and OnnxPolicy runs format "
                f"{FORMAT_VERSION}, which trainers write for package 2.0 and later."
            )
        needed = {"continuous_actions"} if self.actions.continuous else set()
        needed |= {"discrete_actions", "action_masks"} if self.actions.branches else set()
        needed |= {"recurrent_in", "recurrent_out"} if self.memory_size else set()
        if missing := sorted(needed - self._inputs.keys() - self._outputs.keys()):
            raise ValueError(f"{self.label} lacks {missing}, which its constants call for.")
        known = {*self.sensor_shapes, "action_masks", "recurrent_in"}
        if unknown := sorted(self._inputs.keys() - known):
            raise ValueError(f"{self.label} has inputs that no sensor fills: {unknown}.")

    def check_fits(self, behavior: BehaviorSpec) -> None:
        """Raise `ValueError` unless the model was made for these sensors and actions."""
        misfit = f"{self.label} does not fit the behavior {behavior.key!r}"
        sensors = sorted(behavior.sensors + behavior.skipped_sensors, key=lambda s: s.position)
        shapes = {input_name(sensor): input_shape(sensor) for sensor in sensors}
        if shapes != self.sensor_shapes:
            raise ValueError(
                f"{misfit}: the model takes {self.sensor_shapes}, and the sensors give {shapes}."
            )
        if behavior.actions != self.actions:
            raise ValueError(
                f"{misfit}: the model has {self.actions}, and the behavior {behavior.actions}."
            )
        for sensor in behavior.skipped_sensors:
            if input_name(sensor) not in self._unread.split():
                raise ValueError(f"{misfit}: it reads {sensor.key!r}, which sensors= leaves out.")

    def decide(
        self,
        names: Sequence[str],
        observations: Observations,
        masks: NDArray[np.bool_],
        memories: _Floats,
        deterministic: bool,
    ) -> tuple[Actions, _Floats]:
        """Return the actions and the next memories, given observations for the inputs `names`."""
        rows = len(memories)
        feed = dict(zip(names, map(_as_unity_feeds, observations), strict=True))
        for name in self._transposed & feed.keys():
            if feed[name].shape[1:] == self.sensor_shapes[name]:  # or else `_run` names the misfit
                feed[name] = np.ascontiguousarray(as_barracuda_stores(feed[name]))
        feed |= {"action_masks": masks.astype(np.float32), "recurrent_in": memories}
        outputs = self._run(feed, rows)

        def chosen(name: str, width: int) -> NDArray[Any]:
            if not width:
                return np.empty((rows, 0))
            best = outputs.get(f"deterministic_{name}") if deterministic else None
            return (outputs[name] if best is None else best).reshape(rows, width)

        actions = Actions(
            chosen("continuous_actions", self.actions.continuous).astype(np.float32),
            chosen("discrete_actions", len(self.actions.branches)).astype(np.int32),
        )
        return actions, outputs.get("recurrent_out", memories)

    def _run(self, feed: dict[str, _Floats], rows: int) -> dict[str, NDArray[Any]]:
        """Return every output. Inputs that are not in `feed` get zeros."""
        whole = {
            name: feed[name] if name in feed else self._zeros(name, rows) for name in self._inputs
        }
        try:
            return dict(zip(self._outputs, self._session.run(None, whole), strict=True))
        except Exception as error:
            raise ValueError(f"{self.label} does not run on these inputs: {error}") from None

    def _zeros(self, name: str, rows: int) -> _Floats:
        sizes = [size if isinstance(size, int) else 1 for size in self._inputs[name].shape[1:]]
        return np.zeros((rows, *sizes), np.float32)


def _as_unity_feeds(sensor: NDArray[Any]) -> _Floats:
    values = sensor / np.float32(255) if sensor.dtype == np.uint8 else sensor
    if values.ndim == 4:
        values = values.transpose(0, 3, 1, 2)
    return np.ascontiguousarray(values, np.float32)
