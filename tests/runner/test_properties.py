"""Random populations, periods, ends and resets: nothing is lost, doubled or misdelivered."""

import random
from collections import Counter

import pytest

from tests.world import Link, World
from unity_gym import UnityAsyncEnv, UnityVectorEnv


def outcome(truncated):
    return "truncated" if truncated else "terminated"


@pytest.mark.parametrize(
    "seeds",
    [range(50), *(pytest.param(range(n, n + 50), marks=pytest.mark.slow) for n in (50, 100))],
    ids=str,
)
def test_slots_show_every_transition_once_and_every_action_reaches_its_agent(scripted, seeds):
    outcomes = Counter()
    for seed in seeds:
        world, chance = World(seed), random.Random(seed)
        scripted(world.ticks)
        shown, answered, latest, slot_of_id = [], [], {}, {}
        with UnityAsyncEnv("scene", scene_reset="always") as env:
            env.async_reset()
            for _ in range(60):
                batches = env.recv()
                for ended in (batch.ended for batch in batches.values()):
                    for row, slot in enumerate(ended.slots):
                        token = ended.observations[row].item()
                        earned = ended.rewards[row], ended.group_rewards[row]
                        ending = outcome(ended.truncated[row])
                        shown.append(Link(latest.pop(slot), token, *earned, ending))
                slots = [slot for batch in batches.values() for slot in batch.slots]
                assert len(set(slots)) == len(slots)
                for batch in batches.values():
                    for row, slot in enumerate(batch.slots):
                        assert batch.episode_starts[row] == (slot not in latest)
                        token = batch.observations[row].item()
                        earned = batch.rewards[row], batch.group_rewards[row]
                        shown.append(Link(latest.get(slot), token, *earned, "asks"))
                        latest[slot] = token
                        # An id keeps its slot, unless a new id took it while it was vacant.
                        assert slot_of_id.get(world.ids[token], slot) == slot
                        slot_of_id = {i: s for i, s in slot_of_id.items() if s != slot}
                        slot_of_id[world.ids[token]] = slot
                truth = list(world.truth)
                if chance.random() < 0.05:
                    env.async_reset()
                    latest.clear()
                else:
                    answered += [
                        t for batch in batches.values() for t in batch.observations.ravel()
                    ]
                    env.send({name: batch.observations for name, batch in batches.items()})
        assert Counter(shown) == Counter(truth), seed
        assert {token: action for token, action in world.actions.items() if action} == {
            token: token for token in answered
        }, seed
        outcomes.update(link.outcome for link in shown)
    assert min(outcomes[kind] for kind in ("asks", "terminated", "truncated")) > 100


def test_vector_rows_show_every_transition_once(scripted):
    for seed in range(60):
        world = World(seed, in_step=True)
        scripted(world.ticks)
        with UnityVectorEnv("scene") as env:
            observations, _ = env.reset()
            assert env.num_envs == len(world.agents)
            already, shown, answered = len(world.truth), [], []
            for _ in range(40):
                before = observations.ravel().tolist()
                answered += before
                observations, rewards, terminated, truncated, info = env.step(observations)
                for row, token in enumerate(observations.ravel().tolist()):
                    earned = rewards[row], info["group_reward"][row]
                    if terminated[row] or truncated[row]:
                        final = info["final_obs"][row].item()
                        shown.append(Link(before[row], final, *earned, outcome(truncated[row])))
                        shown.append(Link(None, token, 0, 0, "asks"))
                    else:
                        shown.append(Link(before[row], token, *earned, "asks"))
        assert Counter(shown) == Counter(world.truth[already:]), seed
        assert [world.actions[token] for token in answered] == answered, seed
