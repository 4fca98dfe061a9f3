"""Each name in the PettingZoo envs shows one whole episode of the scene's."""

import pytest

from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import ROUNDS
from tests.end_to_end.mono.play_by_name import one_by_one, play_named, played, true_episode
from tests.end_to_end.mono.recording import across_versions
from unity_gym import UnityAECEnv, UnityParallelEnv

KINDS = [UnityParallelEnv, UnityAECEnv]
ENDING_SCENES = [
    "staggered_agents",
    "discrete_masks",
    "hybrid_actions",
    "teams_groups",
    "turn_based",
    "end_before_first_decision",
]
# In these, some agent's episode goes on for ever.
ENDLESS_SCENES = ["spawn_despawn", "behavior_switch", "double_end", "decision_then_terminal"]


def in_both_kinds(scenes):
    """Each scene in each env, on a different version in the two."""
    cases = across_versions([(kind, scene) for scene in scenes for kind in KINDS])
    return [(*case, version) for case, version in cases]


def play_joining(kind, build):
    with kind(build, respawn="join") as env:
        return env, played(play_named(env, cycles=30))


@pytest.mark.parametrize(
    ("kind", "scene", "version"), in_both_kinds(ENDING_SCENES + ENDLESS_SCENES)
)
def test_join_shows_every_episode_under_a_name_of_its_own(recorded, kind, scene, version):
    build = recorded(scene, version)
    env, shown = play_joining(kind, build)
    true = one_by_one(build.truth())

    seating = assert_same_episodes(shown, true)
    assert any(episode.ending for (episode,) in shown.values())
    for name, key in seating.items():
        who, first = env.describe(name), true[key][0].reports[0]
        assert (f"{who.behavior}?team={who.team}", who.group) == (first.behavior, first.group)


@pytest.mark.parametrize(
    ("kind", "scene", "version"), in_both_kinds([*ENDING_SCENES, "like_dungeon_escape"])
)
def test_wait_plays_whole_episodes_from_each_reset_until_all_end(recorded, kind, scene, version):
    build = recorded(scene, version)
    with kind(build) as env:
        rounds = [play_named(env, seed=number) for number in range(ROUNDS + 2)]
    truth = build.truth()

    casts = [[true_episode(own, truth) for own in shown.values()] for shown in rounds]
    assert all(episode.ending for shown in rounds for (episode,) in shown.values())
    assert len(set().union(*casts)) == sum(map(len, casts)), "no episode is shown twice"
    expected = [sorted(truth.agents)] * len(rounds)
    if scene == "turn_based":
        expected[2] = ["x"]  # the third game ends before the second player moves
    assert [sorted(agent for agent, _ in cast) for cast in casts] == expected


@pytest.mark.filterwarnings("ignore:.*first decisions got the no-op")
@pytest.mark.parametrize("scene_reset", ["when_needed", "always"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_reset_has_all_four_after_one_has_died_and_returned(real_player, kind, scene_reset):
    build, first_agents, fewest = real_player("teams_groups"), [], 4
    with kind(build, seed=0, expected_agents=4, scene_reset=scene_reset) as env:
        for _ in range(7):
            env.reset()
            first_agents.append(list(env.agents))
            while env.agents:
                if kind is UnityParallelEnv:
                    env.step(dict.fromkeys(env.agents, 0))
                    fewest = min(fewest, len(env.agents) or 4)
                elif any(env.last()[2:4]):
                    env.step(None)
                else:
                    fewest = min(fewest, len(env.agents))
                    env.step(0)
    assert fewest == 3
    names = ["Striker_team0_0", "Striker_team0_1", "Striker_team1_2", "Striker_team1_3"]
    assert first_agents == [names] * 7


@pytest.mark.parametrize("kind", KINDS)
def test_expected_agents_names_gridworlds_late_agents_from_the_start(real_player, kind):
    build, names = real_player("like_gridworld"), [f"Grid_{slot}" for slot in range(9)]
    with kind(build, graphics=False, expected_agents=9) as env:
        assert env.possible_agents == names
        env.reset()
        assert env.agents == names


def test_without_expected_agents_gridworlds_late_agents_join_as_they_come(recorded):
    build = recorded("like_gridworld")
    with UnityParallelEnv(build, graphics=False) as env:
        assert env.possible_agents == ["Grid_0"]
        shown = play_named(env)
    firsts = {agent: episodes[:1] for agent, episodes in build.truth().episodes().items()}

    assert_same_episodes(shown, firsts)
    assert len(env.possible_agents) == 9


class DropsAnEpisode(UnityParallelEnv):
    hidden = "Runner_4"

    def step(self, actions):
        if self.hidden in self.possible_agents:
            actions = {**actions, self.hidden: self.action_space(self.hidden).sample()}
        outcome = super().step(actions)
        self.agents = [name for name in self.agents if name != self.hidden]
        for part in outcome:
            part.pop(self.hidden, None)
        return outcome


class SwapsFlags(UnityAECEnv):
    def last(self):
        observation, reward, terminated, truncated, info = super().last()
        return observation, reward, truncated, terminated, info


class SwapsActions(UnityParallelEnv):
    def step(self, actions):
        return super().step(dict(zip(actions, reversed(actions.values()), strict=True)))


@pytest.mark.parametrize(
    ("faulty", "complaint"),
    [
        (DropsAnEpisode, r"seats \[.*\] for agents"),
        (SwapsFlags, "ending is truncated, not terminated"),
        (SwapsActions, "step 0: action is"),
    ],
)
def test_a_planted_fault_is_found(recorded, faulty, complaint):
    build = recorded("staggered_agents")
    _, shown = play_joining(faulty, build)

    with pytest.raises(AssertionError, match=complaint):
        assert_same_episodes(shown, one_by_one(build.truth()))
