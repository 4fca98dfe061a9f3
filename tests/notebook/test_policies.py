"""What `watch` gives to policies, on every kind of env."""

import itertools
from functools import partial

import gymnasium
import numpy as np
import pytest

from tests.notebook.envs import KINDS, sb3_env, two_steps
from tests.scripted import asks, ends
from unity_gym import (
    UnityAECEnv,
    UnityAsyncEnv,
    UnityEnv,
    UnityGroupEnv,
    UnityParallelEnv,
    UnityVectorEnv,
    notebook,
)
from unity_gym._spaces.batches import SensorPolicy


def wrapped_sb3_env(*args, **options):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    return vec_env.VecCheckNan(sb3_env(*args, **options))


def noting(batches, action):
    def policy(batch):
        batches.append(batch)
        return [action] * len(batch)

    return policy


def column(batches, name):
    return np.concatenate([getattr(batch, name) for batch in batches]).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [UnityVectorEnv, sb3_env, UnityAsyncEnv, UnityGroupEnv])
def test_each_team_gets_its_own_policy_and_a_true_batch(kind):
    by_team, by_the_env = {0: [], 1: []}, []
    policies = {f"Teams?team={team}": noting(own, [0, 0]) for team, own in by_team.items()}
    with kind("builtin:teams", 2, sensors="coin") as env:
        notebook.watch(env, policies, max_steps=1)
    with UnityAsyncEnv("builtin:teams", 2, sensors="coin") as env:
        env.async_reset()
        by_the_env += env.recv().values()

    def agents(batches):
        columns = [column(batches, name) for name in ("slots", "players", "teams", "groups")]
        return sorted(zip(*columns, strict=True))

    assert [column(own, "teams") for own in by_team.values()] == [[0] * 4, [1] * 4]
    batches = by_team[0] + by_team[1]
    assert agents(batches) == agents(by_the_env)
    assert sorted(column(batches, "players")) == [0] * 4 + [1] * 4
    assert len(set(column(batches, "slots"))) == 8
    assert len(set(column(batches, "groups")) - {0}) == 4


def test_named_agents_have_their_teams_and_groups(scripted):
    scripted(itertools.repeat([asks(0, key="A?team=3", group=7), asks(1, key="A?team=3")]))
    batches = []
    notebook.watch(UnityParallelEnv("scene"), noting(batches, [0]), max_steps=1)
    columns = [column(batches, name) for name in ("slots", "players", "teams", "groups")]
    assert columns == [[0, 1], [0, 0], [3, 3], [7, 0]]


def test_each_env_of_a_dummy_vec_env_is_a_player(scripted):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    scripted(itertools.repeat([asks(0, group=1)]))
    batches = []
    env = vec_env.DummyVecEnv([partial(UnityEnv, "scene")] * 2)
    notebook.watch(env, noting(batches, [0]), max_steps=1)
    assert column(batches, "slots") == column(batches, "players") == [0, 1]
    assert len(set(column(batches, "groups")) - {0}) == 2


class SumModel:
    """Has the state and the `predict` of a recurrent model. Its action is the sum of its inputs."""

    def predict(self, observation, state, episode_start, deterministic):
        before = np.zeros((1, len(observation), 1)) if state is None else state[0]
        total = before * ~episode_start[None, :, None] + observation[None]
        return total[0], (total, -total)


IDLE_ROWS = [
    partial(kind, idle="repeat", expected_agents=2)
    for kind in (UnityVectorEnv, sb3_env, wrapped_sb3_env)
]


@pytest.mark.filterwarnings("ignore:idle=.repeat. fills")
@pytest.mark.parametrize("kind", [*IDLE_ROWS, UnityParallelEnv, UnityAECEnv, UnityAsyncEnv])
def test_a_recurrent_state_follows_its_slot(scripted, kind):
    a, b = asks(0, 1 / 8), asks(1, 1 / 64)
    script = scripted([[a, b], [a], [a, b], [b], [b, a], [a]])
    notebook.watch(kind("scene"), SumModel(), max_steps=4)
    sums = [[1 / 8, 1 / 64], [2 / 8], [3 / 8, 2 / 64], [3 / 64], [4 / 64, 4 / 8]]
    assert [np.ravel(actions).tolist() for actions in script.sent()] == sums


def test_a_recurrent_ppo_acts_for_each_agent_as_if_it_were_alone(scripted):
    contrib = pytest.importorskip("sb3_contrib")
    a, b = asks(0, 1.0), asks(1, -1.0)
    script = scripted([[a], [a, b], [b], [a, b], [a]])
    model = contrib.RecurrentPPO("MlpLstmPolicy", sb3_env("scene", expected_agents=1), seed=0)
    notebook.watch(UnityAsyncEnv("scene"), model, max_steps=3)
    state, alone = None, []
    for _ in range(3):
        action, state = model.predict(np.float32([-1]), state, deterministic=True)
        alone.append(action.item())
    assert [actions[-1][0] for actions in script.sent()[1:]] == pytest.approx(alone, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [UnityVectorEnv, sb3_env, wrapped_sb3_env])
def test_a_row_that_has_not_requested_a_decision_at_reset_is_not_deciding(kind):
    batches = []

    def first_allowed(batch):
        batches.append(batch)
        return batch.masks.argmax(axis=1)

    env = kind("builtin:tictactoe", idle="repeat", sensors="board")
    try:
        notebook.watch(env, first_allowed, agent=1)
    finally:
        env.close()
    assert [len(batch) for batch in batches] == [1] * len(batches)
    assert column(batches, "masks")[:2] == [[True] * 9, [False] + [True] * 8]
    assert column(batches, "episode_starts")[:3] == [True, True, False]


@pytest.mark.filterwarnings("ignore:idle=.repeat. fills")
@pytest.mark.parametrize("kind", IDLE_ROWS)
@pytest.mark.parametrize(("agent", "rewards"), [(0, (0,) * 9), (1, (5,))])
def test_an_agent_that_ends_for_good_gets_no_more_actions(scripted, kind, agent, rewards):
    scripted([[asks(0), asks(1)], [asks(0), ends(1, reward=5)], *[[asks(0)]] * 20])
    batches = []
    animation = notebook.watch(kind("scene"), noting(batches, [0]), agent=agent, max_steps=9)
    assert animation.rewards == rewards
    assert column(batches, "slots").count(1) == 1


@pytest.mark.slow
def test_a_slot_of_the_async_env_is_followed_and_shown():
    policies = {
        "TicTacToe?team=0": lambda batch: batch.masks.argmax(axis=1),
        "TicTacToe": lambda batch: 8 - batch.masks[:, ::-1].argmax(axis=1),
    }
    with UnityAsyncEnv("builtin:tictactoe") as env, UnityAECEnv("builtin:tictactoe") as aec:
        assert notebook.watch(env, policies, agent=1).rewards == (0, -1)
        env.async_reset(seed=0)
        aec.reset(seed=0)
        batches, (observation, *_, info) = env.recv(), aec.last()
        assert notebook.show(env, batches) == notebook.show(aec, observation, info["action_mask"])
        for words, mistake in {
            r"whole dict that recv\(\) returned": lambda: notebook.show(env, observation),
            r"Slot 1 requests no decision.*\[0\]": lambda: notebook.show(env, batches, agent=1),
            "must be a slot": lambda: notebook.watch(env, agent="TicTacToe"),
        }.items():
            with pytest.raises(ValueError, match=words):
                mistake()


@pytest.mark.slow
def test_a_member_of_the_group_env_is_followed_and_shown():
    with UnityGroupEnv("builtin:bridge") as env, UnityVectorEnv("builtin:bridge") as by_row:
        episode = notebook.watch(env, lambda batch: [4] * len(batch), agent=4)
        assert episode.rewards == pytest.approx((-0.005, -0.005))  # all three walk into the trench
        observation, info = env.reset(seed=0)
        rows, rows_info = by_row.reset(seed=0)
        shown = notebook.show(env, observation, info["action_mask"], agent=4)
        assert shown == notebook.show(by_row, rows, rows_info["action_mask"], agent=4)


@pytest.mark.parametrize("kind", [*KINDS.values(), UnityGroupEnv], ids=[*KINDS, "group"])
@pytest.mark.parametrize(("wrong", "shape"), [(0, "()"), ([0], "(1,)"), ([[0, 0]] * 2, "(2, 2)")])
def test_a_wrong_shape_is_named(scripted, kind, wrong, shape):
    scripted(itertools.repeat([asks(0)]), continuous=2)
    with pytest.raises(ValueError, match=r"policy for 'Agent\?team=0'.*shape \(1, 2\)") as raised:
        notebook.watch(kind("scene"), lambda batch: wrong)
    assert f"it returned shape {shape}" in str(raised.value)


def test_hybrid_actions_are_a_dict_of_batches_or_a_list_of_dicts(scripted):
    script = scripted(itertools.repeat([asks(0)]), continuous=1, branches=(3,))
    env = UnityVectorEnv("scene", expected_agents=1)
    for actions in {"continuous": [[1]], "discrete": [2]}, [{"continuous": [1], "discrete": 2}]:
        notebook.watch(env, lambda batch, actions=actions: actions, max_steps=1)
        assert script.sent()[-1] == [[1, 2]]
    for words, wrong in {
        r"a dict with 'continuous' of shape \(1, 1\) and 'discrete' of shape": [[1, 2]],
        "must be whole numbers": {"continuous": [[1]], "discrete": [1.5]},
    }.items():
        with pytest.raises(ValueError, match=words):
            notebook.watch(env, lambda batch, wrong=wrong: wrong)


@pytest.mark.parametrize("kind", [UnityVectorEnv, UnityParallelEnv, UnityAsyncEnv])
def test_a_misspelled_behavior_is_an_error_that_lists_the_behaviors(scripted, kind):
    scripted(itertools.repeat([asks(0, key="Teams?team=0"), asks(1, key="Teams?team=1")]))
    env, batches = kind("scene"), []
    policy = noting(batches, [0])
    with pytest.raises(ValueError, match=r"'Team.team=0'.*\['Teams.team=0', 'Teams.team=1'\]"):
        notebook.watch(env, {"Team?team=0": policy}, max_steps=1)
    for policies in {"Teams?team=1": policy}, {"Teams?team=1": policy, "Teams": None, "Late": None}:
        notebook.watch(env, policies, max_steps=1)
    assert column(batches, "teams") == [1, 1]


def test_the_statistics_of_vec_normalize_stay(scripted):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    scripted(two_steps, continuous=0, branches=(3,))
    inner, batches = vec_env.VecNormalize(sb3_env("scene")), []
    inner.obs_rms.mean[:], inner.obs_rms.var[:], inner.ret_rms.var = 1, 4, 100
    assert notebook.watch(vec_env.VecCheckNan(inner), noting(batches, 2)).rewards == (1, 2)
    assert np.ravel(column(batches, "observations")) == pytest.approx([-0.5, 0])
    assert (inner.obs_rms.mean, inner.obs_rms.var, inner.ret_rms.var) == (1, 4, 100)
    assert (inner.training, inner.norm_reward) == (True, True)


def test_the_statistics_of_gymnasiums_normalizers_stay(scripted):
    scripted(two_steps, continuous=0, branches=(3,))
    inner = gymnasium.wrappers.NormalizeObservation(UnityEnv("scene"))
    env = gymnasium.wrappers.NormalizeReward(inner)
    notebook.watch(env)
    assert (inner.obs_rms.mean, inner.obs_rms.var, env.return_rms.var) == (0, 1, 1)
    assert (inner.update_running_mean, env.update_running_mean) == (True, True)


def test_a_trainers_policy_plays_in_every_env_and_its_bare_model_is_refused(scripted):
    sb3 = pytest.importorskip("unity_gym.sb3")
    ppo = pytest.importorskip("stable_baselines3").PPO
    script = scripted(two_steps, continuous=0, branches=(3,))
    trainer = sb3.Trainer(UnityAsyncEnv("scene"))
    model = trainer.add(ppo, "UnityPolicy")
    model.policy.action_net.bias.data[:2] = 50  # it would take the masked choices
    for kind in KINDS.values():
        notebook.watch(kind("scene"), trainer.policy())
        assert script.sent()[-2:] == [[[1]], [[0]]]
    normalizing = sb3.Trainer(UnityAsyncEnv("scene")).add(
        pytest.importorskip("sb3_contrib").MaskablePPO, "MlpPolicy", normalize=True
    )
    for bare in model, normalizing:
        with pytest.raises(ValueError, match=r"Pass trainer.policy\(\)"):
            notebook.watch(UnityEnv("scene"), bare)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [UnityVectorEnv, UnityAsyncEnv, UnityGroupEnv])
def test_each_row_has_its_own_decision_as_unity_sent_it(kind):
    shown, unwrapped = [], []

    class Unwrapped(SensorPolicy):
        __call__ = staticmethod(noting(unwrapped, [2, 2]))

    with kind("builtin:teams", 2, sensors="runners") as env:
        for policy in noting(shown, [2, 2]), Unwrapped():
            notebook.watch(env, policy, seed=0, max_steps=2)
    assert [len(batch) for batch in shown] == [4] * 4
    for batch, expected in zip(unwrapped, shown, strict=True):
        assert np.array_equal(batch.observations, expected.observations)
        assert np.array_equal(batch.masks, expected.masks)


def test_a_policy_that_reads_the_sensors_is_not_given_a_wrappers_observations(scripted):
    scripted(two_steps, continuous=0, branches=(3,))
    batches = []

    class Unwrapped(SensorPolicy):
        __call__ = staticmethod(noting(batches, 2))

    env = gymnasium.wrappers.TransformObservation(UnityEnv("scene"), lambda seen: seen + 5, None)
    notebook.watch(env, Unwrapped())
    assert np.ravel(column(batches, "observations")).tolist() == [0, 1]
