"""The env passes RLlib's check, and RLlib's own episodes of it are the scene's."""

import math
from contextlib import ExitStack

import numpy as np
import pytest
from gymnasium import spaces
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

from tests.end_to_end.mono.journal import Journal
from tests.end_to_end.mono.play import random_action
from tests.end_to_end.mono.play_by_name import played, true_episode
from tests.end_to_end.mono.recording import RecordedBuild
from unity_gym._envs.named_env import NamedEnv
from unity_gym.errors import SceneError
from unity_gym.rllib import UnityMultiAgentEnv, policy_per_behavior, policy_per_team

SCENES = ["staggered_agents", "teams_groups", "turn_based", "spawn_despawn"]


def play(env, steps=math.inf):
    """Play one episode at random. Return each name's part of it, as shown and as RLlib keeps it."""
    journal, kept, rng = Journal(), MultiAgentEpisode(), np.random.default_rng(0)
    observations, infos = env.reset()
    kept.add_env_reset(observations=observations, infos=infos)
    rewards = ends = cuts = dict.fromkeys([*observations, "__all__"], False)
    while True:
        actions = {}
        for name, observation in observations.items():
            assert observation in env.get_observation_space(name)
            earned = rewards[name], infos[name]["group_reward"]
            if ends[name] or cuts[name]:
                journal.ended(name, observation, *earned, ends[name], cuts[name])
                continue
            journal.asked(name, observation, infos[name].get("action_mask", ()), *earned)
            if kept.env_t < steps:
                actions[name], sent = random_action(env.get_action_space(name), rng)
                journal.acted(name, sent)
        assert kept.is_done == (ends["__all__"] or cuts["__all__"])
        if kept.is_done or kept.env_t == steps:
            return played(journal.episodes), kept
        observations, rewards, ends, cuts, infos = env.step(actions)
        kept.add_env_step(observations, actions, rewards, infos, terminateds=ends, truncateds=cuts)


@pytest.mark.parametrize("scene", SCENES)
def test_rllibs_check_passes(real_player, scene):
    with UnityMultiAgentEnv({"build": real_player(scene)}) as env:
        check_multiagent_environments(env)


@pytest.mark.parametrize("scene", SCENES[:3])
def test_each_name_shows_one_true_episode_and_rllib_keeps_it(real_player, tmp_path, scene):
    build = RecordedBuild(real_player(scene), tmp_path)
    with UnityMultiAgentEnv({"build": build, "flatten_observations": False}) as env:
        shown, kept = play(env)
    truth = build.truth()

    assert sorted(true_episode(own, truth)[0] for own in shown.values()) == sorted(truth.agents)
    for name, (episode,) in shown.items():
        assert len(kept.agent_episodes[name]) == len(episode.steps)
        assert kept.agent_episodes[name].get_rewards() == [step.reward for step in episode.steps]


def test_a_late_behavior_has_its_spaces_from_the_start(real_player):
    with UnityMultiAgentEnv({"build": real_player("spawn_despawn")}) as env:
        known = dict(env.observation_spaces)
        play(env)
        shown, _ = play(env, steps=10)
        assert list(known) == env.possible_agents
    assert set(map(policy_per_behavior, known)) == {"Walker", "Latecomer"}
    assert known["Latecomer_0"].shape == (3,) != known["Walker_0"].shape
    assert shown.keys() <= known.keys()
    assert "Latecomer" in map(policy_per_behavior, shown)


@pytest.mark.parametrize(
    ("scene", "limit"), [("turn_based", {"census_steps": 0}), ("teams_groups", {"max_agents": 1})]
)
def test_an_agent_that_rllib_cannot_know_is_an_error(real_player, scene, limit):
    with (
        UnityMultiAgentEnv({"build": real_player(scene), **limit}) as env,
        pytest.raises(SceneError, match=r"max_agents.*census_steps"),
    ):
        play(env)


def test_workers_and_copies_differ_and_rllibs_seeds_relaunch_nothing(monkeypatch):
    given, start = [], NamedEnv.__init__

    def noted(env, **options):
        given.append((options["seed"], options.pop("port")))  # these ports may be taken
        start(env, **options)

    monkeypatch.setattr(NamedEnv, "__init__", noted)
    config = {"build": "builtin:balance", "seed": 7, "port": 6000, "census_steps": 0}

    def first_sights(*workers):
        with ExitStack() as stack:
            contexts = [EnvContext(config, worker, num_workers=2) for worker in workers]
            envs = [stack.enter_context(UnityMultiAgentEnv(context)) for context in contexts]
            return [env.reset(seed=42)[0]["Balance_0"].tobytes() for env in envs]

    sights = first_sights(1, 1, 2)  # RLlib makes a worker's copies from one context
    assert len(set(sights)) == 3
    assert [port for _, port in given] == [6001, 6004, 6002]
    assert first_sights(1) == sights[:1]


@pytest.mark.parametrize(("options", "launches"), [({}, 1), ({"relaunch_on_seed": True}, 3)])
def test_seeded_resets_relaunch_only_on_request(real_player, tmp_path, options, launches):
    build = RecordedBuild(real_player("teams_groups"), tmp_path)
    with UnityMultiAgentEnv({"build": build, "census_steps": 0, **options}) as env:
        env.reset(seed=1)
        env.reset(seed=2)
    assert len(build.truths()) == launches


def test_sensors_are_flattened_unless_one_is_an_image():
    with UnityMultiAgentEnv({"build": "builtin:teams", "sensors": ["coin", "runners"]}) as env:
        observations, _ = env.reset()
        assert {(o.shape, o.dtype.name) for o in observations.values()} == {((10,), "float32")}
        assert set(map(policy_per_team, env.possible_agents)) == {"Teams_team0", "Teams_team1"}
        assert set(map(policy_per_behavior, env.possible_agents)) == {"Teams"}
    with UnityMultiAgentEnv({"build": "builtin:teams", "census_steps": 0}) as env:
        assert isinstance(env.get_observation_space("Teams_team0_0"), spaces.Dict)


def test_a_lone_camera_is_scaled_to_floats():
    config = {"build": "builtin:teams", "sensors": "camera", "seed": 0, "census_steps": 0}
    with (
        UnityMultiAgentEnv(config) as scaled,
        UnityMultiAgentEnv({**config, "flatten_observations": False}) as raw,
    ):
        floats, pixels = (env.reset()[0]["Teams_team0_0"] for env in (scaled, raw))
    assert floats in scaled.get_observation_space("Teams_team0_0")
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(floats * 255, pixels, atol=1e-4)


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({}, "needs a build"),
        ({"build": "builtin:balance", "respawn": "join"}, "fixed set of names"),
        ({"build": "builtin:balance", "max_agents": 0}, "max_agents must be at least 1"),
        ({"build": "builtin:balance", "sede": 0}, "Did you mean 'seed'"),
    ],
)
def test_a_bad_config_is_explained(config, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        UnityMultiAgentEnv(config)
