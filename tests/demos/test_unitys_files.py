"""Files that Unity wrote, against the values that came with them."""

import hashlib
import json
from contextlib import nullcontext

import numpy as np
import pytest
from gymnasium.vector.utils import batch_space

from tests.conftest import folder_from
from tests.demos.samples import assert_equal
from unity_gym import demos
from unity_gym._options import DecodingOptions
from unity_gym.demos._container import Container
from unity_gym.demos._record_decoding import Budget, decoded
from unity_gym.errors import DemoError, UnityWarning

# Whether a done record opens the next episode, by the release that recorded the file.
RESETS = {
    "v0_6_3dball": True,
    "v0_8_banana": True,
    "v0_10_gridworld": True,
    "v0_11_visual_food": True,
    "v0_12_3dball_converted": True,
    "v0_12_visual_food_converted": True,
    "v0_12_gridworld_converted": True,
    "v0_12_hallway": True,
    "v0_15_3dball": False,
    "v0_15_gridworld": False,
    "r3_crawler": False,
    "r11_food_hybrid": False,
    "user_v2_airplane": False,
    "user_v2_airplane_empty": False,
    "user_v3_ant_colony": False,
}


@pytest.fixture(scope="module")
def folder():
    return folder_from("UNITY_GYM_SHARED_FILES", "files that Unity wrote") / "demos"


@pytest.fixture(scope="module")
def expectations(folder):
    by_file = json.loads((folder / "expected.json").read_text())
    assert by_file.keys() == {f"{name}.demo" for name in RESETS}
    return by_file


def total(values):
    return pytest.approx(values.sum(dtype=np.float64), rel=1e-9)


def sha256(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


@pytest.mark.parametrize("name", RESETS)
def test_all_records_give_the_expected_values(folder, expectations, name):
    expected = expectations[f"{name}.demo"]
    container = Container((folder / f"{name}.demo").read_bytes())
    recording = decoded(container, DecodingOptions({}), None, Budget(2**30))
    records, actions, spec = recording.records, recording.actions, recording.behavior.actions
    found = {
        "behavior_name": recording.behavior.key,
        "trailing_metadata_bytes": container.unread,
        "records": len(actions.present),
        "records_without_actions": (~actions.present).sum(),
        "continuous_action_sum": total(actions.rows.continuous),
        "discrete_action_sum": actions.rows.discrete.sum(),
    }
    if records is not None:
        found |= {
            "done_records": records.done.sum(),
            "max_step_records": records.truncated.sum(),
            "done_after_done_records": (records.done[1:] & records.done[:-1]).sum(),
            "agent_ids": len(set(records.ids.tolist())),
            "reward_sum": total(records.rewards),
            "group_reward_sum": total(records.group_rewards),
            "masked_entries": (~records.masks).sum(),
            "masked_entries_not_done": (~records.masks[~records.done]).sum(),
        }
    assert {key: expected[key] for key in found} == found
    assert container.is_bare == (expected["layout"] != "pair")
    assert recording.resets_on_done == RESETS[name]
    assert spec.continuous == expected["action_spec"]["continuous_size"]
    assert list(spec.branches) == expected["action_spec"]["discrete_branches"]
    sensors = records.observations if records else ()
    for values, sensor in zip(sensors, expected["observations"], strict=True):
        check_sensor(values, sensor)


def check_sensor(values, expected):
    shape = expected["shape"]
    if expected.get("shape_order") == "CHW":
        shape = [*shape[1:], shape[0]]
    assert list(values.shape[1:]) == shape
    assert expected["sum"] == total(values)
    if expected["compression"] == "png":
        assert expected["first_frame_sha256"] == sha256(values[0])
        return
    assert expected["first_float32_sha256"] == sha256(values[0])
    if len(shape) == 3:
        assert expected["first_frame_sha256"] == sha256(np.rint(values[0] * 255).astype(np.uint8))
        assert expected["channel_sums"] == [total(values[..., c]) for c in range(shape[2])]


# The ant colony's heuristic chose 4 in a branch of four.
@pytest.mark.filterwarnings("error", "ignore:.*choices outside its branches, whose sizes are .7, 4")
@pytest.mark.parametrize("name", RESETS)
def test_episodes_hold_every_step_and_survive_a_round_trip(folder, expectations, tmp_path, name):
    expected = expectations[f"{name}.demo"]
    alignment = "trainer" if name.endswith("converted") else "recorder"
    has_grids = name == "user_v3_ant_colony"  # of floats, and declared channel first
    with pytest.warns(UnityWarning, match="order of its float") if has_grids else nullcontext():
        demo = demos.read(folder / f"{name}.demo", alignment)
    episodes = demo.episodes
    openings = 1 if RESETS[name] else expected["done_records"] + 1
    assert sum(map(len, episodes)) == max(0, expected["records"] - openings)
    assert sum(e.terminated + e.truncated for e in episodes) == expected["done_records"]
    assert sum(e.truncated for e in episodes) == expected["max_step_records"]
    for episode in episodes:
        assert episode.observations in batch_space(demo.observation_space, len(episode) + 1)
    demos.write(tmp_path / "copy.demo", demo, alignment)
    assert_equal(demos.read(tmp_path / "copy.demo", alignment), demo)


def test_unitys_conversion_for_its_trainer_has_the_pairs_of_the_original(folder):
    original = demos.read(folder / "v0_10_gridworld.demo")
    converted = demos.read(folder / "v0_12_gridworld_converted.demo")
    assert [e.actions.tolist() for e in original.episodes] == [
        e.actions.tolist() for e in converted.episodes
    ]
    with pytest.warns(UnityWarning, match="aligned for Unity's trainer"):
        demos.read(folder / "v0_12_gridworld_converted.demo", "recorder")


def test_a_user_reads_a_recording_writes_it_back_and_hears_of_a_cut(folder, tmp_path):
    """ml-agents #2938."""
    demo = demos.read(source := folder / "v0_10_gridworld.demo")
    for episode in demo.episodes:
        assert all(frame in demo.observation_space for frame in episode.observations)
        assert all(action in demo.action_space for action in episode.actions)

    def forbidden(episodes):
        return sum((~e.action_masks[np.arange(len(e)), e.actions]).sum() for e in episodes)

    # The player never walked into a wall, which only the right alignment shows.
    assert forbidden(demo.episodes) == 0 < forbidden(demos.read(source, "trainer").episodes)
    demos.write(copy := tmp_path / "copy.demo", demo)
    assert_equal(demos.read(copy), demo)
    copy.write_bytes(source.read_bytes()[:400_000])
    with pytest.raises(DemoError, match=r"incomplete.* of its 326 records"):
        demos.read(copy)
