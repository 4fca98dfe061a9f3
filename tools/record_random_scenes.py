"""Play seeded random scenes, and write down what each call returns and what each player receives.

`compare_with_release.py` runs this file under pytest in each of two trees. It uses only the public
API and that tree's `scripted` fixture. `world` is the release's `tests/world.py` in both.
"""

import json
import os
import random
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from world import KEYS, World

import unity_gym
from unity_gym.side_channels import UniformSampler

REQUEST = json.loads(os.environ["UNITY_GYM_RECORDING"])
BUILD = "scripted"
ROUNDS = 40  # of calls, in each scene
MAX_TICKS = 5000
MAX_AGENTS = 10
ACTION_SPECS = [
    {"continuous": 2},
    {"continuous": 0, "branches": (3,)},
    {"continuous": 0, "branches": (2, 3)},
    {"continuous": 1, "branches": (2,)},
]
EVENTS = ("disable", "end_at_decision", "new_id", "spawn", "switch_behavior")
RECORD_FIELDS = "ids observations rewards group_rewards group_ids done truncated masks"


class RandomWorld(World):
    """A `World` with a chosen population, in which only the chosen events occur."""

    def __init__(self, seed, scene):
        super().__init__(seed, in_step="end_at_decision" not in scene["events"])
        self._events, self._branches = scene["events"], scene["actions"].get("branches", ())
        self.agents = [self._spawn() for _ in scene["agents"]]
        for agent, (key, period) in zip(self.agents, scene["agents"], strict=True):
            agent.key, agent.period = key, period

    def _occurs(self, event, probability):
        return event in self._events and self._chance(probability)

    def _play(self):
        for agent in self.agents:
            if not agent.enabled:
                if self._chance(0.3):
                    agent.enabled, agent.end_reported, agent.id = True, False, next(self._new_ids)
                continue
            agent.reward += self._random.randint(-8, 8) / 8
            agent.group_reward += self._random.randint(-8, 8) / 64 * bool(agent.group)
            if self._chance(0.12):
                is_first_end = not agent.end_reported
                self._end(agent)
                if is_first_end and self._occurs("switch_behavior", 0.2):
                    agent.key = self._random.choice(KEYS)
                elif is_first_end and self._occurs("new_id", 0.3):
                    agent.id = next(self._new_ids)
            elif self._occurs("disable", 0.05):
                self._end(agent)
                agent.enabled = False
        if len(self.agents) < MAX_AGENTS and self._occurs("spawn", 0.05):
            self.agents.append(self._spawn())

    def _report(self, agent, **ending):
        report = super()._report(agent, **ending)
        for size in self._branches:
            forbidden = self._random.randint(0, size)  # one choice, or none
            report.forbidden += tuple(choice == forbidden for choice in range(size))
        return report

    def _take_actions(self, reports, reply):
        """Do nothing: the replies are compared as they are."""


class CallFailedError(Exception):
    """A call raised an error, which is recorded."""


class Recording:
    """One scene's players, and the calls that were made on its env."""

    def __init__(self, scripted, scene):
        self.scene, self.calls = scene, []
        self.random = random.Random(f"calls {scene['number']}")
        self.action_rng = np.random.default_rng(scene["number"])
        self.has_several_players = scene["options"].get("num_processes", 1) > 1
        self._script = scripted(self._ticks, **scene["actions"])
        self._started, self._recorded = [], {}

    def _launch_number(self, player):
        launches = [other for other in self._script.players if other.index == player.index]
        return [id(other) for other in launches].index(id(player))

    def _ticks(self):
        # A player asks for its ticks right after its greeting. Nothing here depends on the others.
        (player,) = (
            player
            for player in self._script.players
            if player.greeting is not None and id(player) not in self._started
        )
        self._started.append(id(player))
        ticks = RandomWorld(
            f"{self.scene['number']} {player.index} {player.seed}", self.scene
        ).ticks()
        launch = [player.index, self._launch_number(player)]
        reply = None
        for count in range(MAX_TICKS):
            if [*launch, count] in self.scene["deaths"]:
                yield ConnectionError()
                return
            reply = yield ticks.send(reply)
        yield RuntimeError("The env waits without end.")

    def _received(self):
        """Return what each launch of each player has received since the last call."""
        received = {}
        for player in self._script.players:
            if player.greeting is None:
                continue
            name = f"player {player.index}, launch {self._launch_number(player)}"
            messages = [{"seed": player.seed}, *map(vars, [player.greeting, *player.replies])]
            if new := messages[self._recorded.get(name, 0) :]:
                received[name], self._recorded[name] = plain(new), len(messages)
        return received

    def call(self, name, function, *args, **kwargs):
        """Make a call and record it. Return its result, or raise `CallFailedError`."""
        entry = {"call": name, "arguments": plain([*args, *([kwargs] if kwargs else [])])}
        self.calls.append(entry)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            entry |= {"raised": public_types(error), "message": str(error)}
            # How far the other players had come depends on the order in which they are served.
            if not self.has_several_players or isinstance(error, ValueError):
                entry["received"] = self._received()
            raise CallFailedError from error
        entry |= {"returned": plain(result), "received": self._received()}
        return result

    def sample(self, space):
        """Return a seeded random action or, rarely, one that fits no space."""
        if self.random.random() < 0.01:
            return np.zeros((7, 7, 7))
        return random_action(space, self.action_rng)

    def parameters(self):
        """Return seeded random environment parameters."""
        value = self.random.choice([1.0, 2.5, UniformSampler(0, 1), UniformSampler(0, 1, seed=3)])
        return {self.random.choice(["speed", "size"]): value}

    def reset_arguments(self):
        """Return keywords for `reset`: often none, and sometimes a seed or parameters."""
        arguments = {}
        if self.random.random() < 0.25:
            arguments["seed"] = self.random.choice([self.scene["options"]["seed"], 7, 2**40])
        if self.random.random() < 0.25:
            arguments["options"] = {"parameters": self.parameters()}
        return arguments


def random_action(space, rng):
    """Return an action, and leave the space's own generator alone."""
    if isinstance(space, spaces.Dict):
        return {key: random_action(space[key], rng) for key in sorted(space)}
    if isinstance(space, spaces.Box):
        return rng.integers(-64, 65, space.shape).astype(np.float32) / 64
    return rng.integers(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def public_types(error):
    """Return the names by which a user of the release can catch this error."""
    return sorted(
        cls.__name__
        for cls in type(error).__mro__[:-3]  # without Exception, BaseException and object
        if not cls.__module__.startswith("unity_gym") or cls.__name__ in REQUEST["errors"]
    )


def plain(value):
    """Return a value as JSON data that keeps its types."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"object array": plain(value.tolist())}
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{list(value.shape)} {value.tolist()}"
    if isinstance(value, spaces.Space | uuid.UUID | UniformSampler):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items() if key != "t"}  # SB3's wall time
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, unity_gym.Tick):
        return plain({"records": value.records, "behavior_keys": value.behavior_keys})
    if isinstance(value, unity_gym.Records):
        return plain({name: getattr(value, name) for name in RECORD_FIELDS.split()})
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return type(value).__name__


def stateless_policy(scene):
    """Return a policy whose actions show all that its batch holds."""
    spec, options = scene["actions"], scene["options"]
    branches = spec.get("branches", ())
    if options.get("flatten_branches"):
        branches = (int(np.prod(branches)),)

    def policy(batch):
        tokens = np.asarray(batch.observations)[:, 0].astype(int)
        numbers = tokens + 3 * batch.slots + 5 * batch.episode_starts
        numbers += batch.masks @ np.arange(batch.masks.shape[1])
        continuous = np.repeat(numbers[:, None] % 64 / 64, spec["continuous"], 1).astype(np.float32)
        if not branches:
            return continuous
        discrete = numbers[:, None] % np.array(branches)
        return discrete if len(branches) > 1 else discrete[:, 0]

    return policy


def random_scene(env_name, number):
    """Return a scene, and options for this env class, as JSON data."""
    rng = random.Random(f"{env_name} {number}")
    options = {"seed": rng.randrange(100)}

    def maybe(probability, name, *values):
        if rng.random() < probability:
            options[name] = rng.choice(values)

    actions = rng.choice(ACTION_SPECS)
    period, is_regular = rng.randint(1, 3), rng.random() < 0.4
    keys = [rng.choice(KEYS) for _ in range(rng.randint(1, 5))]
    events = [event for event in EVENTS if rng.random() < 0.5]
    maybe(0.3, "parameters", {"speed": 0.5})
    if env_name != "Simulation":
        maybe(0.5, "scene_reset", "when_needed", "always", "relaunch")
        maybe(0.15, "relaunch_on_seed", False)
        maybe(0.4, "max_restarts", 1, 2, 3)
        maybe(0.3, "behavior", keys[0], keys[0].partition("?")[0])
        maybe(0.2, "mask_format", "flat")
        maybe(0.2, "flatten_observations", True)
        if not actions["continuous"]:
            maybe(0.3, "flatten_branches", True)
    if env_name == "UnityEnv":
        maybe(0.2, "expected_agents", 1)
        if rng.random() < 0.9:  # usually one agent is controlled, as it must be
            keys[1:] = [key for key in keys[1:] if key != keys[0] and "behavior" in options]
            events = [event for event in events if event not in ("spawn", "switch_behavior")]
            if "behavior" in options:
                options["behavior"] = keys[0]
    elif env_name != "Simulation":
        count = sum(key.startswith(options.get("behavior", "")) for key in keys)
        maybe(0.3, "expected_agents", count, count, max(1, count - 1))
    if env_name in ("UnityParallelEnv", "UnityAECEnv"):
        maybe(0.5, "respawn", "join")
        maybe(0.3, "max_cycles", 1, 5, 12)
        maybe(0.3, "max_silent_ticks", 1, 2, 6)
    if env_name in ("UnityVectorEnv", "UnityVecEnv"):
        maybe(0.5, "num_processes", 2, 3)
        maybe(0.35, "idle", "repeat")
        if env_name == "UnityVectorEnv":
            maybe(0.5, "autoreset_mode", "NextStep")
        if "idle" in options:
            events = []  # see the intended differences in compare_with_release.py
        elif rng.random() < 0.8 or "num_processes" in options:
            is_regular = True
            switches = "behavior" not in options and "switch_behavior" in events
            events = ["new_id"] * ("new_id" in events) + ["switch_behavior"] * switches
    # With several players, only one dies, so that it is clear who gets the last restart.
    dying = rng.randrange(options.get("num_processes", 1))
    dies = rng.random() < (0.9 if "max_restarts" in options else 0.15)
    is_hybrid = actions["continuous"] and "branches" in actions
    scene = {
        "env": env_name,
        "number": number,
        "options": options,
        "has_policies": env_name != "Simulation" and not is_hybrid and rng.random() < 0.6,
        "actions": actions,
        "agents": [[key, period if is_regular else rng.randint(1, 4)] for key in keys],
        "events": events,
        "deaths": [
            [dying, launch, rng.randint(0, 30)] for launch in range(4 * dies) if rng.random() < 0.6
        ],
    }
    if [dying, 0, 0] in scene["deaths"]:
        options["graphics"] = False  # see the intended differences in compare_with_release.py
    return scene


class SinglePlay:
    """How to reset and step a `UnityEnv`. `step` returns whether the episode is over."""

    def __init__(self, env, recording):
        self.env, self.recording, self.call = env, recording, recording.call

    def state(self):
        """Return what the env shows between steps."""
        return self.env.observation_space, self.env.action_space, self.env.action_masks()

    def reset(self):
        """Reset with random arguments."""
        self.call("reset", self.env.reset, **self.recording.reset_arguments())

    def step(self):
        """Step with a random action."""
        return any(
            self.call("step", self.env.step, self.recording.sample(self.env.action_space))[2:4]
        )


class VectorPlay(SinglePlay):
    """The same for a `UnityVectorEnv`."""

    def step(self):
        """Step in one call or in two."""
        actions = self.recording.sample(self.env.action_space)
        if self.recording.random.random() < 0.8:
            self.call("step", self.env.step, actions)
        else:
            self.call("step_async+step_wait", self._step_in_two_calls, actions)

    def _step_in_two_calls(self, actions):
        self.env.step_async(actions)
        return self.env.step_wait()


class Sb3Play(SinglePlay):
    """The same for a `UnityVecEnv`."""

    def state(self):
        """Return what the env shows between steps."""
        return *super().state(), self.env.reset_infos

    def reset(self):
        """Reset with random arguments."""
        self.call("reset", self._reset, **self.recording.reset_arguments())

    def step(self):
        """Step with random actions."""
        space = batch_space(self.env.action_space, self.env.num_envs)
        self.call("step", self.env.step, self.recording.sample(space))

    def _reset(self, seed=None, options=None):
        if seed is not None:
            self.env.seed(seed)
        self.env.set_options(options)
        return self.env.reset()


class ParallelPlay(SinglePlay):
    """The same for a `UnityParallelEnv`."""

    def state(self):
        """Return what the env shows between steps."""
        env = self.env
        identities = {agent: env.describe(agent)[:4] for agent in env.agents}
        return env.agents, env.possible_agents, identities

    def step(self):
        """Step with a random action for each agent."""
        env = self.env
        actions = {agent: self.recording.sample(env.action_space(agent)) for agent in env.agents}
        self.call("step", env.step, actions)
        return not env.agents


class AECPlay(ParallelPlay):
    """The same for a `UnityAECEnv`."""

    def state(self):
        """Return what the env shows between steps."""
        env = self.env
        if not env.agents:
            return super().state()
        by_agent = env.rewards, env.terminations, env.truncations, env.infos
        return *super().state(), env.agent_selection, env.last(), *by_agent

    def step(self):
        """Take a few agents' turns."""
        env = self.env
        for _ in range(3):
            action = None
            if env.agents and not any(self.call("last", env.last)[2:4]):
                action = self.recording.sample(env.action_space(env.agent_selection))
            self.call("step", env.step, action)
            if not env.agents:
                return True
        return False


class SimulationPlay(SinglePlay):
    """The same for a `Simulation`."""

    def state(self):
        """Return what the simulation shows between steps."""
        return list(self.env.behaviors), self.env.protocol_version, self.env.package_version

    def reset(self):
        """Reset, sometimes with a seed."""
        self.call("reset", self.env.reset, seed=self.recording.reset_arguments().get("seed"))

    def step(self):
        """Step with random actions for most behaviors, and none for the others."""
        rng, actions = self.recording.action_rng, {}
        for key, records in self.call("tick", lambda: self.env.tick).records.items():
            spec, rows = records.behavior.actions, int((~records.done).sum())
            if rng.random() < 0.8:
                actions[key] = {
                    "continuous": rng.uniform(-1, 1, (rows, spec.continuous)),
                    "discrete": rng.integers(2, size=(rows, len(spec.branches))),
                }
        self.call("step", self.env.step, actions)


PLAYS = {
    "UnityEnv": SinglePlay,
    "UnityVectorEnv": VectorPlay,
    "UnityVecEnv": Sb3Play,
    "UnityParallelEnv": ParallelPlay,
    "UnityAECEnv": AECPlay,
    "Simulation": SimulationPlay,
}


def play_rounds(play, recording):
    """Step and reset at random, mostly when a careful user would."""
    rng, needs_reset = recording.random, True
    for _ in range(ROUNDS):
        try:
            if rng.random() < 0.04:
                recording.call("set_parameters", play.env.set_parameters, recording.parameters())
            if rng.random() < (0.9 if needs_reset else 0.07):
                play.reset()
                needs_reset = False
            else:
                needs_reset = play.step()
            recording.call("state", play.state)
        except CallFailedError as failure:
            if not isinstance(failure.__cause__, ValueError):
                if recording.has_several_players:
                    return
                needs_reset = True


def record(scripted, scene):
    """Return the calls of one scene."""
    recording, name = Recording(scripted, scene), scene["env"]
    cls = getattr(unity_gym.sb3 if name == "UnityVecEnv" else unity_gym, name)
    options = dict(scene["options"])
    if scene["has_policies"]:
        options["policies"] = dict.fromkeys(["Red", "Blue?team=0"], stateless_policy(scene))
    with suppress(CallFailedError), recording.call(name, lambda: cls(BUILD, **options)) as env:
        play_rounds(PLAYS[name](env, recording), recording)
    return recording.calls


@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
@pytest.mark.timeout(0)
def test_record(scripted):
    """Write a line for each scene."""
    assert Path(unity_gym.__file__).resolve().parents[1] == Path.cwd().resolve()
    with Path(REQUEST["output"]).open("w", encoding="utf-8") as output:
        for name in REQUEST["envs"]:
            for number in REQUEST["scenes"]:
                scene = random_scene(name, number)
                print(json.dumps({"scene": scene, "calls": record(scripted, scene)}), file=output)
