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
from mlagents.trainers import cli_utils
from mlagents.trainers.buffer import AgentBuffer, BufferKey, RewardSignalUtil
from mlagents.trainers.poca.trainer import POCATrainer
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.sac.trainer import SACTrainer
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.torch_entities.agent_action import AgentAction
from mlagents.trainers.torch_entities.components.reward_providers import gail_reward_provider
from mlagents.trainers.torch_entities.utils import ModelUtils
from mlagents.trainers.trainer.trainer_utils import get_gae
from mlagents.trainers.trajectory import GroupObsUtil, ObsUtil
from mlagents_envs import base_env

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.learning.oracle import cases  # noqa: E402

SAMPLED_ENTRIES = 100
TRAINERS = {"ppo": PPOTrainer, "poca": POCATrainer, "sac": SACTrainer}
PROPERTIES = {1: (1,), 2: cases.BUFFER_PROPERTIES, 3: (1, 2, 2)}  # by the number of axes


def main():
    """Write an `.npz` file for each case, signal and formula, and the command's flags."""
    parser = argparse.ArgumentParser(description=__doc__)
    stored = ROOT / "tests/learning/oracle/recordings"
    parser.add_argument("folder", nargs="?", type=Path, default=stored)
    parser.add_argument("--whole-gradients", action="store_true", help="keep every entry")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    register_trainer_plugins()
    for case in cases.CASES + cases.POCA_CASES + cases.SAC_CASES:
        arrays = record(case, None if arguments.whole_gradients else SAMPLED_ENTRIES)
        np.savez_compressed(arguments.folder / f"{case.name}.npz", **arrays)
    flags = sorted(flag for action in cli_utils.parser._actions for flag in action.option_strings)
    (arguments.folder / "flags.json").write_text(json.dumps(flags, indent=0))
    for name in cases.SIGNALS:
        np.savez_compressed(
            arguments.folder / f"{name.replace(' ', '_')}.npz", **record_signal(name)
        )
    np.savez_compressed(arguments.folder / "gae.npz", **record_gae())
    np.savez_compressed(arguments.folder / "value_clip.npz", **record_value_clip())


def record(case, entries):
    """Return what Unity's networks give for the case's batch, and what one update computes."""
    arrays = first_sizes(lambda: networks_of(new_optimizer(case)))
    optimizer = new_optimizer(case)
    arrays |= give_weights(networks_of(optimizer), case)
    arrays |= sac_terms(optimizer, case) if case.trainer == "sac" else update(optimizer, case)
    for name, parameter in parameters_of(networks_of(optimizer)).items():
        if parameter.grad is not None:
            places = cases.gradient_places(name, parameter.numel(), entries)
            arrays[f"gradient/{name}"] = parameter.grad.flatten().numpy()[places]
    return arrays


def first_sizes(new_networks):
    """Return the root mean square of each parameter's first weights."""
    torch.manual_seed(0)
    draws = [parameters_of(new_networks()) for _ in range(cases.INITIALIZATIONS)]
    sizes = [torch.stack([x[name] for x in draws]).square().mean().sqrt() for name in draws[0]]
    return {"first_sizes": torch.stack(sizes).detach().numpy()}


def give_weights(networks, case):
    """Set the weights and fill the normalizers. Return the weights' shapes, and all other state."""
    parameters = parameters_of(networks)
    arrays = {"shapes": json.dumps({name: list(each.shape) for name, each in parameters.items()})}
    for name, parameter in parameters.items():
        parameter.data = torch.from_numpy(cases.weights(name, parameter.shape))
    for owner, network in networks.items():
        for module in network.modules():
            if type(module).__name__ == "ObservationEncoder":
                for sensors in cases.normalizer_batches(case):
                    module.update_normalization(buffer_of(sensors))
        for key, value in network.state_dict().items():
            if key.endswith("_current_max_agents"):
                value.fill_(cases.MOST_MEMBERS)
            if f"{owner}/{key}" not in parameters:
                arrays[f"state/{owner}/{key}"] = value.numpy()
    return arrays


def update(optimizer, case):
    """Run one update of PPO or POCA, which leaves its gradients in the parameters."""
    outputs = outputs_of(optimizer, case)
    arrays = {f"output/{name}": value for name, value in outputs.items()}
    for name in outputs.keys() & {"log_probs", "values", "baselines"}:
        # Far enough from the new ones that about half are clipped.
        noise = 1.5 * cases.EPSILON * cases.seeded(name).standard_normal(outputs[name].shape)
        arrays[f"old_{name}"] = (outputs[name] + noise).astype(np.float32)
    backward = torch.Tensor.backward  # the total is not reported, so it is caught on its way here
    with mock.patch.object(torch.Tensor, "backward", autospec=True, side_effect=backward) as spy:
        stats = optimizer.update(minibatch(case, arrays), cases.ROWS // case.sequence_length)
    losses = {key.split("/")[1].split()[0].lower(): x for key, x in stats.items() if "Loss" in key}
    losses["total"] = spy.call_args.args[0].item()
    return arrays | {f"loss/{name}": value for name, value in losses.items()}


def sac_terms(optimizer, case):
    """Return SAC's Q values, and its actor and entropy terms, whose gradients it leaves."""
    sensors, batch = tensors_of(case)
    length, alphas = case.sequence_length, optimizer._log_ent_coef
    alphas.continuous.data, alphas.discrete.data = torch.from_numpy(cases.log_alphas(case)).split(
        [1, len(case.branches)]
    )
    memories = batch["memories"][None]
    with mock.patch.object(torch, "randn_like", return_value=torch.from_numpy(cases.noise(case))):
        actions, stats, _ = optimizer.policy.actor.get_action_and_stats(
            sensors, batch["masks"].float(), memories, length
        )
    twins = optimizer.q_network(sensors, actions.continuous_tensor, 0 * memories, length)
    policy_loss = optimizer.sac_policy_loss(stats["log_probs"], twins[0], batch["real"])
    entropy_loss = optimizer.sac_entropy_loss(stats["log_probs"], batch["real"])
    policy_loss.backward(inputs=[*parameters_of({"": optimizer.policy.actor}).values()])
    q_values = [[each[name].reshape(cases.ROWS, -1) for name in case.signals] for each in twins]
    return {
        "output/env_actions": stats["env_action"].continuous,
        "output/q_values": torch.stack([torch.stack(x, 1) for x in q_values]).detach().numpy(),
        "loss/policy": policy_loss.item(),
        "loss/entropy": entropy_loss.item(),
    }


def record_signal(name):
    """Return a reward signal's rewards for a batch."""
    case, kind = cases.SIGNALS_CASE, name.split()[0]
    signals = {kind: {**cases.SIGNALS[name], "network_settings": case.network_settings}}
    with mock.patch.object(gail_reward_provider, "demo_to_buffer", return_value=(None, None)):
        sizes = first_sizes(lambda: new_optimizer(case, signals).reward_signals[kind].get_modules())
        signal = new_optimizer(case, signals).reward_signals[kind]
    arrays, batch = sizes | give_weights(signal.get_modules(), case), cases.batch(case)
    columns = {
        BufferKey.CONTINUOUS_ACTION: batch["continuous"],
        BufferKey.DISCRETE_ACTION: batch["discrete"],
        BufferKey.DONE: batch["advantages"] > 0,
    }
    for index, values in enumerate(cases.observations(case)):
        columns[ObsUtil.get_name_at_next(index)] = as_unity_decodes(values[::-1])
    signal._has_updated_once = True
    rewards = signal.evaluate(buffer_of(cases.observations(case), columns))
    return arrays | {"rewards": rewards * signal.strength}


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


def new_optimizer(case, signals=None):
    """Return the optimizer that Unity's trainer makes for the case. It holds the policy."""
    network = case.network_settings
    if case.memory_size:
        network["memory"] = {
            "memory_size": case.memory_size,
            "sequence_length": case.sequence_length,
        }
    numbers = {"epsilon": cases.EPSILON, "beta": cases.BETA}
    numbers |= {"shared_critic": True} if case.shared_critic else {}
    behavior = {
        "trainer_type": case.trainer,
        "hyperparameters": {} if case.trainer == "sac" else numbers,
        "network_settings": network,
        "reward_signals": signals or {name: {} for name in case.signals},
    }
    settings = RunOptions.from_dict({"behaviors": {case.name: behavior}}).behaviors[case.name]
    trainer = TRAINERS[case.trainer](case.name, 1, settings, True, False, 0, "")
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
    """Return the networks by their names in a checkpoint. A shared critic is the actor."""
    modules = {**optimizer.policy.get_modules(), **optimizer.get_modules()}
    names = [
        "Policy",
        "Optimizer:q_network" if "Optimizer:q_network" in modules else "Optimizer:critic",
    ]
    return {
        name: modules[name] for name in names[: 1 + (modules[names[1]] is not modules["Policy"])]
    }


def parameters_of(networks):
    """Return all that the networks learn."""
    return {
        f"{owner}/{key}": parameter
        for owner, network in networks.items()
        for key, parameter in network.named_parameters()
        if parameter.requires_grad
    }


def tensors_of(case):
    """Return the sensors of the case's batch, and the rest of it."""
    sensors = [torch.from_numpy(as_unity_decodes(each)) for each in cases.observations(case)]
    return sensors, {name: torch.from_numpy(values) for name, values in cases.batch(case).items()}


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
    sensors, batch = tensors_of(case)
    inputs = batch["masks"].float(), batch["memories"][None], length
    actions = AgentAction(batch["continuous"], list(batch["discrete"].T))
    stats = actor.get_stats(sensors, actions, *inputs)
    with mock.patch.object(actor.action_model, "_deterministic", True):
        _, best, memories = actor.get_action_and_stats(sensors, *inputs)
    before, seen, outputs = batch["critic_memories"][None], sensors, {}
    if case.trainer == "poca":
        buffer = buffer_of([], mates_of(case))
        mates = GroupObsUtil.from_buffer(buffer, len(sensors))
        mates = [list(map(ModelUtils.list_to_tensor, mate)) for mate in mates]
        seen, known = [sensors, *mates], (mates, AgentAction.group_from_buffer(buffer))
        baselines, _ = optimizer.critic.baseline(sensors, known, -before, length)
        outputs["baselines"] = np.stack([baselines[name] for name in case.signals], axis=1)
    values, after = optimizer.critic.critic_pass(seen, before, length)
    return outputs | {
        "log_probs": stats["log_probs"].flatten().numpy(),
        "entropy": stats["entropy"].numpy(),
        "env_actions": best["env_action"].continuous,
        "choices": best["env_action"].discrete,
        "memories": memories[0].numpy(),
        "values": np.stack([values[name] for name in case.signals], axis=1),
        "critic_memories": after[0].numpy(),
    }


def mates_of(case):
    """Return the columns about groupmates, which have a list of those present for each row."""
    mates = cases.mates(case)
    columns = {
        GroupObsUtil.get_name_at(i): as_unity_decodes(x) for i, x in enumerate(mates["sensors"])
    }
    columns[BufferKey.GROUP_CONTINUOUS_ACTION] = mates["continuous"]
    columns[BufferKey.GROUP_DISCRETE_ACTION] = mates["discrete"]
    return {
        key: [list(values[row * cases.MATES :][:n]) for row, n in enumerate(mates["counts"])]
        for key, values in columns.items()
    }


def minibatch(case, old):
    """Return the case's batch as an update takes it."""
    batch, old_log_probs = cases.batch(case), old["old_log_probs"]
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
        columns[BufferKey.BASELINE_MEMORY] = -columns[BufferKey.CRITIC_MEMORY]
    for index, name in enumerate(case.signals):  # in the trainer's order: the two keys are equal
        columns[RewardSignalUtil.value_estimates_key(name)] = old["old_values"][:, index]
        columns[RewardSignalUtil.returns_key(name)] = batch["returns"][:, index]
        if case.trainer == "poca":
            columns[RewardSignalUtil.baseline_estimates_key(name)] = old["old_baselines"][:, index]
    columns |= mates_of(case) if case.trainer == "poca" else {}
    return buffer_of(cases.observations(case), columns)


if __name__ == "__main__":
    main()
