"""Loads a model into onnxruntime, with limits on the time and memory that a bad file can take."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from unity_gym._reporting import one_line
from unity_gym._schema.file_heads import BARRACUDA_HEAD, BARRACUDA_MODEL, LFS_POINTER_HEAD

MAX_AGENT_BYTES = 256 * 2**20  # for one agent's inputs, and again for the values computed
_MAX_WEIGHT_BYTES = 2**31 - 1  # protobuf's own limit
_OTHER_FILES = {
    LFS_POINTER_HEAD: "a Git LFS pointer, not the model. Run `git lfs pull`.",
    BARRACUDA_HEAD: BARRACUDA_MODEL,
    b"PK\x03\x04": "an archive, such as a checkpoint, not an ONNX model. Export it first, with "
    "unity_gym.onnx.export.",
    b"fileFormatVersion:": "Unity's .meta file. The model has the same name without .meta.",
}


def parsed_model(data: bytes, label: str, folder: Path | None = None) -> onnx.ModelProto:
    """Return the model, with any weights that it keeps in `folder`, or raise `ValueError`."""
    for head, what in _OTHER_FILES.items():
        if data.startswith(head):
            raise ValueError(f"{label} is {what}")
    try:
        model = onnx.load_model_from_string(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise _not_onnx(label, error) from None
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    if feature := next(_unbounded_features(nodes, model.graph), None):
        raise ValueError(f"{label} has {feature}, so it is not a model for ML-Agents.")
    if folder:
        _load_weights(model, label, folder)
    return model


def new_session(model: onnx.ModelProto, label: str, *, capped: bool = False) -> Any:
    """Return a session. In a `capped` one, a run fails if it needs over `MAX_AGENT_BYTES`."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Unity's recurrent models misdeclare an output's shape
    options.intra_op_num_threads = 1  # idle threads spin, on the cores that the players need
    if capped:
        _use_capped_memory(options)
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["ConstantFolding"],  # it allocates outside the cap
            enable_fallback=0,  # the fallback only prints a message and tries the same again
        )
    except Exception as error:  # onnxruntime's errors have no other base
        raise _not_onnx(label, error) from None


def run(session: Any, feed: dict[str, NDArray[np.float32]], label: str) -> dict[str, Any]:
    """Return every output by name, or raise `ValueError`."""
    try:
        names = [each.name for each in session.get_outputs()]
        return dict(zip(names, session.run(None, feed), strict=True))
    except Exception as error:
        if "Available memory of" in str(error):
            raise too_large(label) from None
        raise ValueError(f"{label} does not run on these inputs: {_brief(error)}") from None


def too_large(label: str) -> ValueError:
    """Return the error for a model past `MAX_AGENT_BYTES`."""
    return ValueError(
        f"{label} needs over {MAX_AGENT_BYTES:,} bytes for one agent, besides its weights. It may "
        "be damaged: export it again."
    )


def _use_capped_memory(options: Any) -> None:
    # Only the allocator that sessions can share takes a limit. A session must opt in to it.
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    arena = onnxruntime.OrtArenaCfg(MAX_AGENT_BYTES, 1, -1, -1)  # it grows by the size requested
    with suppress(RuntimeError):  # older releases keep the first one
        onnxruntime.create_and_register_allocator(memory, arena)
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL


def _unbounded_features(nodes: Sequence[onnx.NodeProto], graph: onnx.GraphProto) -> Iterator[str]:
    """Yield the features that could run forever, or take unlimited memory while loading."""
    if graph.sparse_initializer:
        yield "sparse weights"
    for node in nodes:
        if node.op_type in ("Loop", "Scan"):
            yield f"a {node.op_type} node"
        for attribute in node.attribute:
            if attribute.HasField("sparse_tensor"):
                yield "sparse weights"
            if attribute.HasField("g"):
                yield from _unbounded_features(attribute.g.node, attribute.g)


def _load_weights(model: onnx.ModelProto, label: str, folder: Path) -> None:
    try:
        parts = [ExternalDataInfo(t) for t in model.graph.initializer if uses_external_data(t)]
        size = 0
        for part in parts:
            stored = (folder / part.location).stat().st_size - (part.offset or 0)
            if stored < (part.length or 0):
                raise ValueError(f"{part.location!r} is incomplete.")
            size += part.length or stored
        if size > _MAX_WEIGHT_BYTES:
            raise ValueError(f"They take {size:,} bytes, and the limit is {_MAX_WEIGHT_BYTES:,}.")
        onnx.load_external_data_for_model(model, str(folder))
    except (OSError, TypeError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise ValueError(
            f"{label} keeps its weights in another file, which must be complete and beside it: "
            f"{_brief(error)}"
        ) from None


def _not_onnx(label: str, error: Exception) -> ValueError:
    return ValueError(f"{label} is incomplete or is not an ONNX model: {_brief(error)}")


def _brief(error: Exception) -> str:
    return one_line(str(error).strip()[:1000])  # it quotes names from the file
