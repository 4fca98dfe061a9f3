"""Write `files/` with the release. `README.md` says how to run it."""

import importlib
import inspect
import json
import os
import pickle
import pkgutil
import sys
import tempfile
from pathlib import Path, PosixPath

# Without these, Ray dials a public address to find its own, and reports its usage.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stored import (
    FILES,
    SAMPLERS,
    TEAMS_OPTIONS,
    first_step,
    fixed_action,
    public_state,
    sending_channels,
)

import unity_gym
from unity_gym import demos, notebook, onnx, rllib, sb3, side_channels

BALANCE = "builtin:balance"
expected = {"values": {}, "first_steps": {}, "actions": {}, "pickled_classes": {}}


class Pickler(pickle.Pickler):
    """Writes the bytes that `pickle.dump` would write if the models were in `/models`."""

    def reducer_override(self, value):
        if isinstance(value, PosixPath):
            return PosixPath, ("/", "models", value.name)
        return NotImplemented


def public_classes():
    """Return every public class by its public path."""
    names = [module.name for module in pkgutil.iter_modules(unity_gym.__path__)]
    modules = [importlib.import_module(f"unity_gym.{name}") for name in names if name[0] != "_"]
    classes = {}
    for module in [unity_gym, *modules]:
        for name in module.__all__:
            if inspect.isclass(cls := getattr(module, name)):
                classes[f"{module.__name__}.{name}"] = cls
                for key, inner in vars(cls).items():
                    if inspect.isclass(inner) and not key.startswith("_"):
                        classes[f"{module.__name__}.{name}.{key}"] = inner
    return classes


def store(value, name=None):
    if name is None:
        name = type(value).__qualname__
        (path,) = (path for path, cls in public_classes().items() if cls is type(value))
        expected["pickled_classes"][path] = name
    with (FILES / f"{name}.pickle").open("wb") as file:
        Pickler(file, protocol=4).dump(value)
    return name


def store_value(value, name=None):
    expected["values"][store(value, name)] = public_state(value)


def store_env(env, name=None):
    with env:
        expected["first_steps"][store(env, name)] = first_step(env)


def store_models():
    small = {"policy_kwargs": {"net_arch": [8]}, "n_steps": 32, "batch_size": 32, "seed": 0}
    with sb3.UnityVecEnv(BALANCE, num_areas=2, seed=1) as env:
        model = PPO("MlpPolicy", env, **small).learn(128)
    model.save(FILES / "balance.zip")
    onnx.export(model, FILES / "balance.onnx")
    with sb3.UnityVecEnv("builtin:teams", seed=1, **TEAMS_OPTIONS) as env:
        onnx.export(PPO("MlpPolicy", env, **small).learn(128), FILES / "teams.onnx")

    observations = np.random.default_rng(0).uniform(-1, 1, (4, 6)).astype(np.float32)
    batch = unity_gym.PolicyBatch(
        observations, np.ones((4, 0), bool), np.arange(4), np.ones(4, bool)
    )
    expected["values"]["PolicyBatch"] = public_state(batch)
    store(onnx.OnnxPolicy(FILES / "balance.onnx"))
    expected["actions"]["PolicyBatch"] = model.predict(observations, deterministic=True)[0].tolist()


def store_env_with_policy():
    policy = onnx.OnnxPolicy(FILES / "teams.onnx")
    options = {"behavior": "Teams?team=0", "seed": 2, "num_areas": 2, **TEAMS_OPTIONS}
    env = unity_gym.UnityVectorEnv("builtin:teams", policies={"Teams?team=1": policy}, **options)
    store_env(env, "env_with_OnnxPolicy")


def store_envs():
    store_env(unity_gym.UnityEnv(BALANCE, seed=3, parameters={"gravity": 5.0}))
    next_step = gymnasium.vector.AutoresetMode.NEXT_STEP
    store_env(unity_gym.UnityVectorEnv(BALANCE, 2, seed=3, num_areas=2, autoreset_mode=next_step))
    store_env(sb3.UnityVecEnv(BALANCE, seed=3, num_areas=2, idle="repeat"))
    store_env(unity_gym.UnityAECEnv(BALANCE, seed=3, num_areas=2, respawn="join"))
    store_env(rllib.UnityMultiAgentEnv({"build": BALANCE, "seed": 3, "census_steps": 2}))
    store((rllib.policy_per_behavior, rllib.policy_per_team), "rllib_mappings")
    env = unity_gym.UnityParallelEnv("builtin:teams", seed=3, max_cycles=9, **TEAMS_OPTIONS)
    store_env(env)
    for name, make in [("make", gymnasium.make), ("make_vec", gymnasium.make_vec)]:
        env = make("unity_gym:Unity-v0", build=BALANCE, seed=4)
        expected["first_steps"][store(env.spec, f"spec_from_{name}")] = first_step(env)
        env.close()


def store_simulation():
    with unity_gym.Simulation("builtin:teams", seed=3, sensors=["coin"]) as simulation:
        store(simulation)
        expected["first_tick"] = public_state(simulation.reset())
        tick = simulation.step()
    records = tick.records["Teams?team=1"]
    behavior = records.behavior
    assert (behavior.team, len(behavior.actions.branch_slices)) == (1, 2)  # cached, so pickled too
    actions = unity_gym.Actions(np.zeros((2, 0), np.float32), np.array([[1, 2], [2, 0]], np.int32))
    for value in (tick, records, behavior, behavior.actions, behavior.sensors[0], actions):
        store_value(value)


def store_side_channels():
    for channel, queue_message in sending_channels():
        with unity_gym.UnityEnv(BALANCE, seed=3, side_channels=[channel]) as env:
            queue_message(channel)
            store(env, f"env_with_{type(channel).__name__}")
            store_value(channel)
    stats = side_channels.StatsSideChannel()
    with unity_gym.UnityEnv(BALANCE, seed=3, side_channels=[stats]) as env:
        env.reset()
        while not stats.stats:
            env.step(fixed_action(env.action_space))
        store((env, stats), "env_with_StatsSideChannel")
        store_value(stats)
    for sampler in SAMPLERS:
        store_value(sampler)
        with unity_gym.UnityEnv(BALANCE, seed=3, parameters={"ball_speed": sampler}) as env:
            store(env, f"env_with_{type(sampler).__name__}")

    for value in (
        side_channels.EngineConfig.default_config(),
        side_channels.StatsAggregationMethod.SUM,
        side_channels.EngineConfigurationChannel.ConfigurationType.TIME_SCALE,
        side_channels.EnvironmentParametersChannel.EnvironmentDataTypes.SAMPLER,
        side_channels.EnvironmentParametersChannel.SamplerTypes.GAUSSIAN,
    ):
        store_value(value)


def store_demos_and_pictures():
    with demos.Recorder(unity_gym.UnityEnv(BALANCE, seed=3)) as recorder:
        first_step(recorder)
        first_step(recorder)  # one episode is put away, and one is under way
        store_value(recorder.demo)
        store_value(recorder.demo.episodes[0])
    with unity_gym.UnityEnv("builtin:gridworld", seed=3) as env:
        store_value(notebook.show(env, env.reset()[0]))
        store_value(notebook.watch(env, max_steps=1, seed=3))
        panel = notebook.play(env)
        try:
            pickle.dumps(panel)
        except (AttributeError, TypeError, pickle.PicklingError) as error:
            print(f"A Panel does not pickle: {error}")
        else:
            sys.exit("A Panel pickles, so store one.")


def main():
    if Path(unity_gym.__file__).is_relative_to(Path(__file__).resolve().parents[2]):
        sys.exit("unity_gym comes from this checkout. Put the unpacked release in PYTHONPATH.")
    if not np.__version__.startswith("1.24."):
        sys.exit("Use NumPy 1.24: it cannot open the pickles of NumPy 2.")
    FILES.mkdir()
    store_models()
    store_env_with_policy()
    store_envs()
    store_simulation()
    store_side_channels()
    store_demos_and_pictures()
    expected["public_classes"] = sorted(public_classes())
    (FILES / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # so that no player imports the checkout
        main()
