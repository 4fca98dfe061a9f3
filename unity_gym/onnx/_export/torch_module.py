"""Builds the graph of any torch policy, and checks it against the module."""

import copy
import inspect
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from unity_gym._envs.interface import AgentInfo, BaseEnv, EnvInterface
from unity_gym._spaces import ActionFormat, BehaviorSpaces
from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.inputs import add_inputs, check_sensors, checked_package, model_file
from unity_gym.onnx._export.layers import apply, to_numpy
from unity_gym.onnx._export.lstm import Memory
from unity_gym.onnx._export.outputs import Head, add_actions, with_noise
from unity_gym.onnx._export.trials import Differences, trials


def module_bytes(module: nn.Module, env: Any, package: str | None, std: ArrayLike | None) -> bytes:
    """Return the file that `unity_gym.onnx.export` writes."""
    info = _info_of(env)
    spaces, graph = info.spaces, Graph()
    package = checked_package(package) or info.package_version
    module = copy.deepcopy(module).cpu().float().eval()
    memory = Memory() if _takes_memory(module) else None
    _check_width(module, spaces)

    given, samples = add_inputs(graph, spaces, package), _env_batch(spaces, 1)
    for key, sample in (samples if isinstance(samples, dict) else {"": samples}).items():
        given[key] = graph.channels_last(given[key]) if sample.ndim == 4 else given[key]
    outputs = apply(graph, module, given if isinstance(samples, dict) else given[""], memory)
    head = _head(graph, spaces.actions, outputs, std)
    add_actions(graph, spaces.actions, head._replace(memory_size=memory.size if memory else 0))
    data = model_file(graph, spaces.behavior, package)
    _check(data, module, spaces)
    return data


def _info_of(env: Any) -> AgentInfo:
    if not isinstance(env, BaseEnv):
        raise ValueError(
            f"To export a torch module, pass a unity_gym env as env, not {env!r}. It may be "
            "closed. If the env has wrappers, move their work into the module and pass "
            "env.unwrapped, because Unity does not run wrappers."
        )
    interface = EnvInterface(env)
    infos = list(map(interface.agent_info, interface.agents))
    if len({info.spaces.behavior.layout for info in infos}) != 1:
        raise ValueError(
            "The env's agents have different spaces. Make the env with behavior=, to choose the "
            "behavior that the module is for."
        )
    check_sensors(infos[0].spaces.behavior)
    return infos[0]


def _takes_memory(module: nn.Module) -> bool:
    names = inspect.signature(module.forward).parameters
    return len(names) > 1 and any(isinstance(each, nn.LSTMCell) for each in module.modules())


def _env_batch(spaces: BehaviorSpaces, rows: int) -> Any:
    zeros = tuple(np.zeros((rows, *each.shape), each.dtype) for each in spaces.behavior.sensors)
    return spaces.observations.batch(zeros, rows)


@torch.no_grad()
def _run(module: nn.Module, batch: Any, state: Any) -> Any:
    if isinstance(batch, dict):
        batch = {key: torch.tensor(part, dtype=torch.float32) for key, part in batch.items()}
    else:
        batch = torch.tensor(batch, dtype=torch.float32)
    return module(batch, state) if _takes_memory(module) else (module(batch), None)


def _check_width(module: nn.Module, spaces: BehaviorSpaces) -> None:
    means, logits = spaces.actions.spec.continuous, len(spaces.actions.all_allowed_mask)
    contract = (
        f"{type(module).__name__} must take a batch of {spaces.observations.space}, and give one "
        f"tensor with {means} means and then {logits} logits in each row"
    )
    try:
        outputs, _ = _run(module, _env_batch(spaces, 2), None)
    except Exception as error:  # the module's own code may raise anything
        raise ValueError(f"{contract}. It raised: {error}") from error
    if not isinstance(outputs, torch.Tensor) or outputs.shape != (2, means + logits):
        found = getattr(outputs, "shape", type(outputs).__name__)
        raise ValueError(f"{contract}. For 2 observations it gave {found}.")


def _head(graph: Graph, actions: ActionFormat, outputs: str, std: ArrayLike | None) -> Head:
    size, choices = actions.spec.continuous, len(actions.all_allowed_mask)
    stds = np.asarray(to_numpy(std) if isinstance(std, torch.Tensor) else std, float).ravel()
    if std is not None and not (size and len(stds) in (1, size) and _is_valid_std(stds)):
        raise ValueError(
            f"std must be one number, or one for each of the {size} continuous actions. No number "
            f"may be negative. Got {std!r}."
        )
    if not size:
        return Head(outputs, outputs, are_logits=True)
    mean = graph.columns(outputs, slice(0, size))
    best = graph.clip(mean, -1, 1)
    noisy = best if std is None else graph.clip(with_noise(graph, mean, stds), -1, 1)
    logits = graph.columns(outputs, slice(size, size + choices)) if choices else None
    return Head(best, noisy, are_logits=bool(choices), logits=logits)


def _is_valid_std(values: NDArray[Any]) -> bool:
    return bool((np.isfinite(values) & (values >= 0)).all())


def _check(data: bytes, module: nn.Module, spaces: BehaviorSpaces) -> None:
    actions, spec, differences, state = spaces.actions, spaces.actions.spec, Differences(), None
    for trial in trials(data, spaces.behavior):
        (observations, masks), actual = trial.in_spaces(spaces), trial.actions
        outputs, state = _run(module, observations, state)
        means, logits = np.split(to_numpy(outputs), [spec.continuous], axis=1)
        differences.add_gap(actual.continuous - means.clip(-1, 1))
        if spec.branches:
            expected = _choices(actions, np.where(masks, logits, -np.inf))
            differences.add_choices(actual.discrete != expected)
        if trial.memories.size:
            differences.add_gap(trial.memories - to_numpy(torch.cat(state, 1)))
    differences.check(type(module).__name__, "the module")


def _choices(actions: ActionFormat, logits: NDArray[Any]) -> NDArray[Any]:
    if actions.joins_branches:
        return np.stack(np.unravel_index(logits.argmax(1), actions.spec.branches), axis=1)
    return np.stack([logits[:, each].argmax(1) for each in actions.spec.branch_slices], axis=1)
