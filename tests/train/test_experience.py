"""What the learners' buffers hold is what the game did, on random scenes."""

import itertools
from collections import Counter

import numpy as np
import pytest

import unity_gym
from tests.scripted import asks, ends, floats
from tests.train.runs import state
from unity_gym._learning.algorithms.on_policy import OnPolicyLearner
from unity_gym._learning.algorithms.replay_buffer import Step


def staggered(seed):
    """Agents decide and end at random. Each sees its episode's number and its step in that."""

    def ticks():
        random, numbers = np.random.default_rng(seed), itertools.count(1)
        places = {n: (next(numbers), 0) for n in range(5)}

        def report(kind, n, **more):
            episode, step = places[n]
            return kind(n, [floats([episode, step])], step and episode + step / 64, **more)

        yield [report(asks, n) for n in places]
        while True:
            reports = []
            for n in random.permutation(5)[: random.integers(1, 6)].tolist():
                places[n] = places[n][0], places[n][1] + 1
                if random.random() < 0.15:
                    reports.append(report(ends, n, truncated=places[n][0] % 2 == 0))
                    places[n] = next(numbers), 0
                reports.append(report(asks, n))
            yield reports

    return ticks


@pytest.mark.parametrize("trainer", ["ppo", "poca"])
@pytest.mark.parametrize("seed", range(3))
def test_each_step_is_learnt_from_once_in_a_trajectory_of_its_own_episode(
    scripted, monkeypatch, trainer, seed
):
    def update(learner, trajectories):
        ((before,), (after,)) = learner._sensors_around(trajectories)
        steps, is_last = learner._rollout.steps[trajectories.rows], trajectories.is_last
        assert (after == before + np.array([0, 1])).all()
        assert steps.rewards[:, 0].tolist() == (after[:, 0] + after[:, 1] / 64).tolist()
        assert (after[:-1] == before[1:])[~is_last[:-1]].all()
        assert np.diff([-1, *np.flatnonzero(is_last)]).max() <= 7
        assert (is_last & (after[:, 0] % 2 == 1))[steps.terminated].all()
        seen.update(map(tuple, before.tolist()))

    seen = Counter()
    monkeypatch.setattr(OnPolicyLearner, "_update", update)
    scripted(staggered(seed))
    numbers = {"buffer_size": 50, "batch_size": 10}
    settings = {"trainer_type": trainer, "hyperparameters": numbers, "time_horizon": 7}
    unity_gym.train("scene", {"default_settings": settings}, steps=600)
    assert (max(seen.values()), len(seen) > 600 - 50) == (1, True)
    assert all(not step or (episode, step - 1) in seen for episode, step in seen)


@pytest.mark.parametrize("seed", range(3))
def test_a_replay_buffer_that_has_wrapped_and_shrunk_holds_the_latest_steps(scripted, seed):
    scripted(staggered(seed))
    for steps, size in [(300, 70), (310, 40)]:
        numbers = {"buffer_size": size, "buffer_init_steps": 999}
        config = {"default_settings": {"trainer_type": "sac", "hyperparameters": numbers}}
        unity_gym.train("scene", config, steps=steps, resume=steps > 300)
        replay = state()["replay"]
        rows, ((seen,), _) = Step(*replay["steps"]), replay["states"]
        before, after = seen[rows.state].numpy(), seen[rows.next_state].numpy()
        assert (after == before + np.array([0, 1])).all()
        assert rows.rewards.tolist() == (after[:, 0] + after[:, 1] / 64).tolist()
        assert (len(before), rows.place.tolist()) == (size, before[:, 1].tolist())


def test_a_poca_member_earns_its_own_its_groups_and_its_mates_rewards(scripted):
    def ticks():
        starts = [asks(0, group=1), asks(1, group=1), asks(2, group=2)]
        yield starts
        while True:
            shared = {"group": 1, "group_reward": 10}
            yield [
                ends(0, 0, 1, **shared),
                ends(1, 0, 100, **shared),
                ends(2, 0, 111, group=2),
                *starts,
            ]

    scripted(ticks)
    run = unity_gym.train("scene", steps=30)
    assert run.history("Policy/Extrinsic Reward")[1].tolist() == [111]
