"""Curiosity, RND, GAIL and cloning: what they give a model, and what they leave alone."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3

from tests.sb3.training import FROZEN, TINY, Rollouts, log_of, replayed
from tests.scripted import asks, ends
from unity_gym import UnityAsyncEnv
from unity_gym.demos import Demo, Episode
from unity_gym.errors import DemoError
from unity_gym.sb3 import GAIL, RND, BehavioralCloning, Curiosity, Trainer

SMALL = {"hidden_units": 8, "num_layers": 1}
ONE = spaces.Box(-1, 1, (1,), np.float32)
NUMBER = spaces.Box(-np.inf, np.inf, (1,), np.float32)
# One agent, whose episodes see 0, 1, 2 and 3, and earn 5 at their end.
GAME = [[asks(1, 0)]] + [[asks(1, 1)], [asks(1, 2)], [ends(1, 3, 5), asks(1, 0)]] * 60


def demo_of(action_space, actions, sees=(0, 1, 2, 3), masks=None):
    observations = np.array(sees, np.float32)[:, None]
    episode = Episode(observations, actions, np.zeros(3), True, action_masks=masks)
    return Demo("Shown", NUMBER, action_space, [episode] * 4)


FLOATS = demo_of(ONE, np.array([[0.5], [-0.5], [0.5]], np.float32))
CHOICES = demo_of(spaces.Discrete(3), np.array([2, 0, 1]))


def all_signals(demo):
    return [Curiosity(**SMALL), RND(**SMALL), GAIL(demo, use_actions=True, **SMALL)]


@pytest.fixture
def trainer_for(scripted):
    envs = []

    def opened(ticks=GAME, **actions):
        scripted(ticks, **actions)
        envs.append(UnityAsyncEnv("game", graphics=False))
        return Trainer(envs[-1])

    yield opened
    for env in envs:
        env.close()


def test_a_signal_adds_to_the_rollout_and_never_to_a_return(trainer_for):
    trainer, rollouts = trainer_for(), Rollouts()
    signal = GAIL(FLOATS, strength=0.5, learning_rate=0, **SMALL)
    model = trainer.add(
        PPO, "MlpPolicy", n_steps=6, batch_size=6, reward_signals=[signal], reward_strength=2
    )
    (learner,) = trainer._learners.values()
    (network,) = learner.signals._optimizers
    torch.nn.init.zeros_(network.output.weight)
    torch.nn.init.zeros_(network.output.bias)
    log = log_of(model)
    trainer.learn(12, rollouts)
    undecided = 0.5 * np.log(2)
    assert rollouts.buffers[0]["rewards"] == pytest.approx(np.array([0, 0, 10] * 2) + undecided)
    assert log[-1]["train/gail_reward"] == pytest.approx(undecided)
    assert log[-1]["rollout/ep_rew_mean"] == 5


@pytest.mark.parametrize("kind", [Curiosity, RND])
def test_novelty_fades_and_is_highest_for_a_new_step(trainer_for, kind):
    surprise = [[asks(1, 1)], [asks(1, 2)], [ends(1, -4), asks(1, 0)]]
    ticks = [[asks(1, 0)]] + [[asks(1, 1)], [asks(1, 2)], [ends(1, 3), asks(1, 0)]] * 11 + surprise
    trainer, rollouts = trainer_for(ticks, continuous=0, branches=(1,)), Rollouts()
    signal = kind(strength=0.1, learning_rate=0.01, **SMALL)
    model = trainer.add(PPO, "MlpPolicy", n_steps=6, batch_size=6, reward_signals=[signal], **TINY)
    log, key = log_of(model), f"train/{kind.__name__.lower()}_reward"
    trainer.learn(30, rollouts, log_interval=6)
    assert log[-1][key] < log[0][key] / 2
    trainer.learn(6, rollouts)
    rewards = rollouts.buffers[-1]["rewards"]
    assert rewards.argmax() == 5
    assert rewards.mean() == pytest.approx(0, abs=1e-6)  # so an episode's end costs nothing


def test_gail_prefers_the_demonstrated_observations(trainer_for):
    trainer, rollouts = trainer_for(), Rollouts()
    signal = GAIL(demo_of(ONE, FLOATS.episodes[0].actions, [2] * 4), learning_rate=0.02, **SMALL)
    arguments = {"n_steps": 6, "batch_size": 6, "reward_strength": 0, **FROZEN}
    trainer.add(PPO, "MlpPolicy", reward_signals=[signal], **arguments)
    trainer.learn(36, rollouts)
    at_0, at_1, at_2 = rollouts.buffers[-1]["rewards"][:3]
    assert at_0 < at_1 < at_2


def test_a_replay_buffer_keeps_the_games_rewards_and_its_samples_get_the_signals(trainer_for):
    values = []
    for signals in ([], [GAIL(FLOATS, strength=50, learning_rate=0, **SMALL)]):
        trainer = trainer_for()
        arguments = {"learning_starts": 3, "batch_size": 4, "learning_rate": 0.1, "gamma": 0}
        model = trainer.add(SAC, "MlpPolicy", reward_signals=signals, **arguments, **TINY)
        trainer.learn(30)
        assert [each.reward for each in replayed(model)[0]] == [0, 0, 5] * 10
        assert "sample" not in vars(model.replay_buffer)
        values.append(model.critic(torch.ones(1, 1), torch.zeros(1, 1))[0].item())
    assert values[1] > values[0] + 10


@pytest.mark.parametrize(
    ("algorithm", "policy", "demo"),
    [
        (PPO, "UnityPolicy", FLOATS),
        (PPO, "UnityPolicy", CHOICES),
        (A2C, "MlpPolicy", CHOICES),
        (MaskablePPO, "MlpPolicy", CHOICES),
        (RecurrentPPO, "UnityPolicy", CHOICES),
        (SAC, "MlpPolicy", FLOATS),
        (TD3, "MlpPolicy", FLOATS),
    ],
)
def test_each_algorithm_clones_beside_all_signals(trainer_for, algorithm, policy, demo):
    trainer = trainer_for(**({} if demo is FLOATS else {"continuous": 0, "branches": (3,)}))
    sizes = {"learning_starts": 2} if algorithm in (SAC, TD3) else {"n_steps": 6}
    model = trainer.add(
        algorithm,
        policy,
        **sizes | ({} if algorithm is A2C else {"batch_size": 6}),
        learning_rate=1e-6,
        normalize=True,
        seed=0,
        policy_kwargs={"net_arch": [32]},
        reward_signals=all_signals(demo),
        cloning=BehavioralCloning(demo, strength=3e4, num_epoch=30, batch_size=12),
    )
    trainer.learn(18)
    seen = np.array([[0], [1], [2]], np.float32)
    if isinstance(model.observation_space, spaces.Dict):
        seen = {"observation": seen, "action_mask": np.ones((3, 3), np.float32)}
    seen, state, actions = model.get_vec_normalize_env().normalize_obs(seen), None, []
    for row in range(3):
        one = {key: part[row] for key, part in seen.items()} if type(seen) is dict else seen[row]
        action, state = model.predict(one, state, deterministic=True)
        actions.append(action)
    assert np.array(actions) == pytest.approx(demo.episodes[0].actions, abs=0.25)


@pytest.mark.parametrize(("algorithm", "policy"), [(PPO, "UnityPolicy"), (SAC, "MlpPolicy")])
def test_hybrid_actions_are_cloned_beside_all_signals(trainer_for, algorithm, policy):
    space = spaces.Dict(continuous=ONE, discrete=spaces.MultiDiscrete([3, 2]))
    shown = {"continuous": np.full((3, 1), 0.5, np.float32), "discrete": np.array([[2, 0]] * 3)}
    demo, trainer = demo_of(space, shown), trainer_for(continuous=1, branches=(3, 2))
    trainer.add(
        algorithm,
        policy,
        **{"learning_starts": 2} if algorithm is SAC else {"n_steps": 6},
        batch_size=6,
        reward_signals=all_signals(demo),
        cloning=BehavioralCloning(demo, strength=100, num_epoch=30, batch_size=12),
        **TINY,
    )
    trainer.learn(18)
    trainer.env.async_reset()
    (batch,) = trainer.env.recv().values()
    action = trainer.policy()(batch)
    assert action["discrete"].tolist() == [[2, 0]]
    assert action["continuous"].item() == pytest.approx(0.5, abs=0.2)


def test_cloning_stops_after_its_steps_and_takes_an_action_that_was_masked(trainer_for):
    masks = np.array([[True, True, False]] * 3)
    cloning = BehavioralCloning(demo_of(CHOICES.action_space, np.full(3, 2), masks=masks), steps=18)
    trainer = trainer_for(continuous=0, branches=(3,))
    model = trainer.add(PPO, "UnityPolicy", n_steps=6, batch_size=6, cloning=cloning, **TINY)
    log = log_of(model)
    trainer.learn(30, log_interval=6)
    losses = [entry.get("train/cloning_loss") for entry in log]
    assert losses == [pytest.approx(np.log(3), abs=0.1)] * 2 + [None] * 3


def test_signals_go_on_from_a_file_and_start_anew_from_one_without_them(trainer_for, tmp_path):
    def added(**more):
        trainer = trainer_for()
        trainer.add(PPO, "MlpPolicy", n_steps=6, batch_size=6, **TINY, **more)
        return trainer

    def saved(trainer):
        trainer.save(tmp_path / "run.pt")
        (state,) = torch.load(tmp_path / "run.pt")["models"].values()
        signals = {n: (s["network"], s["optimizer"]["state"]) for n, s in state["signals"].items()}
        return signals, state["cloning"]["state"]

    everything = {"reward_signals": all_signals(FLOATS), "cloning": BehavioralCloning(FLOATS)}
    first, second = added(**everything), added(**everything)
    first.learn(6)
    learnt = saved(first)
    second.load(tmp_path / "run.pt")
    assert list(learnt[0]) == ["curiosity", "rnd", "gail"]
    torch.testing.assert_close(saved(second), learnt, rtol=0, atol=0)
    with pytest.raises(ValueError, match="rnd was saved with other network sizes"):
        added(reward_signals=[RND()]).load(tmp_path / "run.pt")

    older = torch.load(tmp_path / "run.pt")
    for state in older["models"].values():
        del state["signals"], state["cloning"]
    torch.save(older, tmp_path / "run.pt")
    (third := added(**everything)).load(tmp_path / "run.pt")
    assert not saved(third)[1]


def test_what_cannot_work_is_refused_and_leaves_no_model(trainer_for):
    trainer = trainer_for(continuous=0, branches=(3,))
    for algorithm, arguments, error, words in [
        (PPO, {"cloning": BehavioralCloning(FLOATS)}, DemoError, "1 continuous actions"),
        (PPO, {"reward_signals": [GAIL(FLOATS)]}, DemoError, "1 continuous actions"),
        (PPO, {"reward_signals": [RND(), RND()]}, ValueError, "RND twice"),
        (PPO, {"reward_signals": RND()}, TypeError, "is a list"),
        (PPO, {"reward_signals": ["rnd"]}, TypeError, "A reward signal is"),
        (PPO, {"cloning": "a.demo"}, TypeError, "BehavioralCloning"),
        (
            DQN,
            {"cloning": BehavioralCloning(CHOICES)},
            ValueError,
            "no policy network for behavioral cloning",
        ),
    ]:
        with pytest.raises(error, match=words):
            trainer.add(algorithm, "MlpPolicy", **arguments)
        assert not trainer.models
    with pytest.raises(ValueError, match="strength"):
        Curiosity(strength=float("nan"))
