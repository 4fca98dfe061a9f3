"""Record what Unity's trainer computes on small batches, for `tests/learning/oracle`.

Run it with the Python of `tools/install_unitys_trainer.sh`. With no arguments, it replaces the
recordings in the repository, which keep a sample of each large gradient.
"""

import argparse
import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.torch_utils import torch
from mlagents.trainers.buffer import AgentBuffer, BufferKey, RewardSignalUtil
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.torch_entities.agent_action import AgentAction
from mlagents.trainers.torch_entities.utils import ModelUtils
from mlagents.trainers.trainer.trainer_utils import get_gae
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs import base_env

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.learning.oracle import cases  # noqa: E402

SAMPLED_ENTRIES = 100
PROPERTIES = {1: (1,), 2: cases.BUFFER_PROPERTIES, 3: (1, 2, 2)}  # by the number of axes


def main():
    """Write an `.npz` file for each case, and for two of Unity's formulas."""
    parser = argparse.ArgumentParser(description=__doc__)
    stored = ROOT / "tests/learning/oracle/recordings"
    parser.add_argument("folder", nargs="?", type=Path, default=stored)
    parser.add_argument("--whole-gradients", action="store_true", help="keep every entry")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    register_trainer_plugins()
    for case in cases.CASES:
        arrays = record(case, None if arguments.whole_gradients else SAMPLED_ENTRIES)
        np.savez_compressed(arguments.folder / f"{case.name}.npz", **arrays)
    np.savez_compressed(arguments.folder / "gae.npz", **record_gae())
    np.savez_compressed(arguments.folder / "value_clip.npz", **record_value_clip())


def record(case, entries):
    """Return what Unity's networks give for the case's batch, and what one PPO update computes."""
    torch.manual_seed(0)
    draws = [parameters_of(new_optimizer(case)) for _ in range(cases.INITIALIZATIONS)]
    sizes = [
        torch.stack([draw[name] for draw in draws]).square().mean().sqrt() for name in draws[0]
    ]
    arrays = {"first_sizes": torch.stack(sizes).detach().numpy()}

    optimizer = new_optimizer(case)
    parameters = parameters_of(optimizer)
    arrays["shapes"] = json.dumps({name: list(each.shape) for name, each in parameters.items()})
    for name, parameter in parameters.items():
        parameter.data = torch.from_numpy(cases.weights(name, parameter.shape))
    for owner, network in networks_of(optimizer).items():
        for sensors in cases.normalizer_batches(case):
            network.update_normalization(buffer_of(sensors))
        for key, value in network.state_dict().items():
            if "observation_encoder" in key and "normalizer" in key:
                arrays[f"normalizer/{owner}/{key}"] = value.numpy()

    outputs = outputs_of(optimizer, case)
    arrays |= {f"output/{name}": value for name, value in outputs.items()}
    for name in "log_probs", "values":  # far enough from the new ones that about half are clipped
        noise = 1.5 * cases.EPSILON * cases.seeded(name).standard_normal(outputs[name].shape)
        arrays[f"old_{name}"] = (outputs[name] + noise).astype(np.float32)

    arrays |= losses_of(optimizer, minibatch(case, arrays["old_log_probs"], arrays["old_values"]))
    for name, parameter in parameters.items():
        places = cases.gradient_places(name, parameter.numel(), entries)
        arrays[f"gradient/{name}"] = parameter.grad.flatten().numpy()[places]
    return arrays


def record_gae():
    """Return the advantages of one trajectory, with all that they were computed from."""
    rewards, values = cases.seeded("gae").standard_normal((2, 20)).astype(np.float32)
    given = {"rewards": rewards, "values": values, "next_value": 0.7, "gamma": 0.9, "lambd": 0.8}
    return {**given, "advantages": get_gae(*given.values())}


def record_value_clip():
    """Return the clipped loss of two value heads, with all that it was computed from."""
    random = cases.seeded("value_clip")
    arrays = random.uniform(-1, 1, (3, cases.ROWS, 2)).astype(np.float32)
    real = random.random_sample(cases.ROWS) < 0.7
    by_head = (dict(enumerate(torch.from_numpy(array.T))) for array in arrays)
    loss = ModelUtils.trust_region_value_loss(*by_head, cases.EPSILON, torch.from_numpy(real))
    values, old_values, returns = arrays
    given = {"values": values, "old_values": old_values, "returns": returns, "real": real}
    return {**given, "loss": loss.numpy()}


def new_optimizer(case):
    """Return the optimizer that Unity's PPO trainer makes for the case. It holds the policy."""
    network = case.network_settings
    if case.memory_size:
        network["memory"] = {
            "memory_size": case.memory_size,
            "sequence_length": case.sequence_length,
        }
    numbers = {"epsilon": cases.EPSILON, "beta": cases.BETA, "shared_critic": case.shared_critic}
    behavior = {
        "trainer_type": "ppo",
        "hyperparameters": numbers,
        "network_settings": network,
        "reward_signals": {name: {} for name in case.signals},
    }
    settings = RunOptions.from_dict({"behaviors": {case.name: behavior}}).behaviors[case.name]
    trainer = PPOTrainer(case.name, 1, settings, True, False, 0, "")
    sensors = [observation_spec(sensor) for sensor in case.sensors]
    actions = base_env.ActionSpec(case.continuous, case.branches)
    trainer.policy = trainer.create_policy(None, base_env.BehaviorSpec(sensors, actions))
    return trainer.create_optimizer()


def observation_spec(sensor):
    """Return a sensor as Unity declares it, with an image's channels first."""
    shape = sensor.shape if len(sensor.shape) < 3 else (sensor.shape[2], *sensor.shape[:2])
    properties = tuple(map(base_env.DimensionProperty, PROPERTIES[len(shape)]))
    kind = base_env.ObservationType(int(sensor.is_goal))
    return base_env.ObservationSpec(shape, properties, kind, sensor.kind)


def networks_of(optimizer):
    """Return the actor, and the critic if it is another network."""
    actor, critic = optimizer.policy.actor, optimizer.critic
    return {"actor": actor} if critic is actor else {"actor": actor, "critic": critic}


def parameters_of(optimizer):
    """Return all that the networks learn."""
    return {
        f"{owner}/{key}": parameter
        for owner, network in networks_of(optimizer).items()
        for key, parameter in network.named_parameters()
        if parameter.requires_grad
    }


def as_unity_decodes(values):
    """Return a sensor's batch as floats, with an image's channels first."""
    values = values / np.float32(255) if values.dtype == np.uint8 else values
    return np.ascontiguousarray(values.transpose(0, 3, 1, 2) if values.ndim == 4 else values)


def buffer_of(sensors, columns=()):
    """Return Unity's buffer, with these sensors and other columns."""
    buffer = AgentBuffer()
    for index, values in enumerate(sensors):
        buffer[ObsUtil.get_name_at(index)].extend(as_unity_decodes(values))
    for key, values in dict(columns).items():
        buffer[key].extend(values)
    return buffer


@torch.no_grad()
def outputs_of(optimizer, case):
    """Return what the actor and the critic give for the case's batch."""
    actor, length = optimizer.policy.actor, case.sequence_length
    sensors = [torch.from_numpy(as_unity_decodes(each)) for each in cases.observations(case)]
    batch = {name: torch.from_numpy(values) for name, values in cases.batch(case).items()}
    inputs = batch["masks"].float(), batch["memories"][None], length
    actions = AgentAction(batch["continuous"], list(batch["discrete"].T))
    stats = actor.get_stats(sensors, actions, *inputs)
    with mock.patch.object(actor.action_model, "_deterministic", True):
        _, best, memories = actor.get_action_and_stats(sensors, *inputs)
    values, after = optimizer.critic.critic_pass(sensors, batch["critic_memories"][None], length)
    return {
        "log_probs": stats["log_probs"].flatten().numpy(),
        "entropy": stats["entropy"].numpy(),
        "env_actions": best["env_action"].continuous,
        "choices": best["env_action"].discrete,
        "memories": memories[0].numpy(),
        "values": np.stack([values[name] for name in case.signals], axis=1),
        "critic_memories": after[0].numpy(),
    }


def minibatch(case, old_log_probs, old_values):
    """Return the case's batch as PPO's update takes it."""
    batch = cases.batch(case)
    columns = {
        BufferKey.CONTINUOUS_ACTION: batch["continuous"],
        BufferKey.DISCRETE_ACTION: batch["discrete"],
        BufferKey.CONTINUOUS_LOG_PROBS: old_log_probs[:, : case.continuous],
        BufferKey.DISCRETE_LOG_PROBS: old_log_probs[:, case.continuous :],
        BufferKey.ACTION_MASK: batch["masks"],
        BufferKey.ADVANTAGES: batch["advantages"],
        BufferKey.MASKS: batch["real"],
    }
    if case.memory_size:
        for key, name in {
            BufferKey.MEMORY: "memories",
            BufferKey.CRITIC_MEMORY: "critic_memories",
        }.items():
            columns[key] = batch[name].repeat(case.sequence_length, axis=0)
    for index, name in enumerate(case.signals):  # in the trainer's order: the two keys are equal
        columns[RewardSignalUtil.value_estimates_key(name)] = old_values[:, index]
        columns[RewardSignalUtil.returns_key(name)] = batch["returns"][:, index]
    return buffer_of(cases.observations(case), columns)


def losses_of(optimizer, buffer):
    """Run one update, which leaves its gradients in the parameters, and return its losses."""
    backward = torch.Tensor.backward  # the total is not reported, so it is caught on its way here
    with mock.patch.object(torch.Tensor, "backward", autospec=True, side_effect=backward) as spy:
        stats = optimizer.update(buffer, cases.ROWS // optimizer.policy.sequence_length)
    return {
        "loss/total": spy.call_args.args[0].item(),
        "loss/policy": stats["Losses/Policy Loss"],
        "loss/value": stats["Losses/Value Loss"],
    }


if __name__ == "__main__":
    main()
