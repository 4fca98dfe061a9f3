"""`Simulation` shows every report as the scene made it, and delivers every action."""

import numpy as np
import pytest

from tests.end_to_end.mono.journal import same_observation
from tests.end_to_end.mono.recording import VERSIONS, across_versions
from tests.end_to_end.mono.truth import Action
from unity_gym import Simulation

SCENES = [
    "single_continuous",
    "staggered_agents",
    "discrete_masks",
    "hybrid_actions",
    "teams_groups",
    "spawn_despawn",
    "turn_based",
    "behavior_switch",
    "visual",
    "grid_stacked",
    "grid_nonsquare",
    "reset_single",
    "reset_mid_episode",
    "reset_ends_episode",
    "end_before_first_decision",
    "double_end",
    "decision_then_terminal",
]
OTHER_SCENES = [
    "side_channels",
    "seeded",
    "learn_reach",
    "learn_masked",
    "like_basic",
    "like_walljump",
    "like_soccer",
    "like_pushblock_collab",
    "like_dungeon_escape",
]
CASES = [(s, version) for s in SCENES for version in VERSIONS] + across_versions(OTHER_SCENES)
FIRST_EXCHANGE = 2  # the two before it are the handshake
EXCHANGES, RESETS_AT = 40, {24, 25, 31}


def random_actions(records, rng):
    asking, spec = np.count_nonzero(~records.done), records.behavior.actions
    return {
        "continuous": rng.uniform(-2, 2, (asking, spec.continuous)).astype(np.float32),
        "discrete": rng.integers(0, np.int32(spec.branches), (asking, len(spec.branches))),
    }


def play(simulation):
    """Return each tick, and the action given by exchange and id."""
    rng = np.random.default_rng(0)
    ticks, given = [simulation.reset()], {}
    for exchange in range(FIRST_EXCHANGE, EXCHANGES):
        if exchange in RESETS_AT:
            ticks.append(simulation.reset())
            continue
        actions = {}
        for key, records in ticks[-1].records.items():
            actions[key] = random_actions(records, rng)
            asking = records.ids[~records.done]
            for id_, *action in zip(asking, *actions[key].values(), strict=True):
                given[exchange, id_] = Action.of(*action)
        ticks.append(simulation.step(actions))
    return ticks, given


def assert_same_records(records, reports):
    assert records.ids.tolist() == [report.id for report in reports]
    assert records.rewards.tolist() == [report.reward for report in reports]
    assert records.group_rewards.tolist() == [report.group_reward for report in reports]
    assert records.group_ids.tolist() == [report.group for report in reports]
    assert records.done.tolist() == [report.ending is not None for report in reports]
    assert records.truncated.tolist() == [report.ending == "truncated" for report in reports]
    for row, report in enumerate(reports):
        observation = [batch[row] for batch in records.observations]
        assert same_observation(observation, report.observation), (
            f"{report.agent} in exchange {report.exchange}"
        )
        assert report.ending or tuple(records.masks[row]) == report.mask


@pytest.mark.parametrize(("scene", "version"), CASES)
def test_ticks_and_actions_equal_the_truth(recorded, scene, version):
    build = recorded(scene, version)
    with Simulation(build, seed=1, graphics=False) as simulation:
        assert simulation.package_version == version
        ticks, given = play(simulation)
    truth = build.truth()

    assert len(truth.events("environment_reset")) == 1 + len(RESETS_AT)
    assert truth.reports[-1].exchange == EXCHANGES
    for exchange, tick in enumerate(ticks, FIRST_EXCHANGE):
        reports = [report for report in truth.reports if report.exchange == exchange]
        assert set(tick.records) == {report.behavior for report in reports}
        for key, records in tick.records.items():
            assert_same_records(records, [report for report in reports if report.behavior == key])

    # An agent that ends in the tick where it asked never hears the answer.
    ended = {(r.exchange, r.id) for r in truth.reports if r.ending}
    arrived = {(r.exchange, r.id): r.action for r in truth.reports if r.action}
    assert arrived == {key: given[key] for key in given if key in arrived or key not in ended}
