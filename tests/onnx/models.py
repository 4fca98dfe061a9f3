"""Small models written by hand, and the reader of models as a target for fuzzing."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from unity_gym.onnx._runtime.model import Model

CONTINUOUS = {"version_number": [3], "memory_size": [0], "continuous_action_output_shape": [2]}


def model_of(inputs, outputs, body, constants=CONTINUOUS):
    """Return a model from ONNX's text form, with `constants` as further outputs."""
    declared = {f"float[{len(v)}] {k}": ", ".join(map(str, v)) for k, v in constants.items()}
    text = f"""
        <ir_version: 6, opset_import: ["" : 11]>
        model ({inputs}) => ({", ".join([outputs, *declared])}) {{ {body} }}"""
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.float32(values), name) for name, values in constants.items()
    )
    return model


def doubler(more="zero = Constant <value = float {0}> ()", constants=CONTINUOUS, width=2):
    """Return a model whose action is twice its observation, plus the `zero` of `more`."""
    body = f"""{more}
        scaled = Mul (obs_0, weights)
        continuous_actions = Add (scaled, zero)"""
    model = model_of(f"float[n, {width}] obs_0", "float[n, m] continuous_actions", body, constants)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2]), "weights"))
    return model


def format_2(outputs="action", **constants):
    """Return a model that gives its vectors, and then its image's values, as its output."""
    inputs = """float[n, 3] vector_observation, float[n, 2, 1, 1] visual_observation_0,
        float[n, 5] action_masks"""
    body = f"""pixels = Flatten (visual_observation_0)
        {outputs} = Concat <axis = 1> (vector_observation, pixels)"""
    constants = {"version_number": [2], "memory_size": [0], **constants}
    return model_of(inputs, f"float[n, 5] {outputs}", body, constants)


def fuzz_samples():
    filled = """size = Constant <value = int64[2] {3, 4}> ()
        filled = ConstantOfShape (size)
        zero = ReduceSum <keepdims = 0> (filled)"""
    entities = """swapped = Transpose <perm = [0, 2, 1]> (obs_0)
        shape = Constant <value = int64[3] {-1, 1, 2}> ()
        ordered = Reshape (swapped, shape)
        continuous_actions = Flatten (ordered)
        recurrent_out = Relu (recurrent_in)"""
    inputs = "float[n, 1, 2] obs_0, float[n, 1, 4] recurrent_in"
    outputs = "float[n, 2] continuous_actions, float[n, 1, 4] recurrent_out"
    outside = doubler()
    onnx.external_data_helper.set_external_data(outside.graph.initializer[-1], "weights", 0, 4)
    outside.graph.initializer[-1].ClearField("raw_data")
    models = [
        doubler(filled),
        outside,
        model_of(inputs, outputs, entities, CONTINUOUS | {"memory_size": [4]}),
        format_2(is_continuous_control=[0], action_output_shape=[5]),
        format_2("discrete_actions", discrete_action_output_shape=[5]),
    ]
    return [[model.SerializeToString()] for model in models]


def read_model(pieces):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "weights").write_bytes(bytes(4))
        (path := Path(folder) / "a.onnx").write_bytes(b"".join(pieces))
        try:
            model = Model.read(path)
            model.description()
            model.check_playable()
        except ValueError as error:
            if not str(error).startswith(repr(str(path))):
                raise AssertionError("This is no refusal of ours.") from error
            raise
