"""What is written reads back, today and later, and nothing is lost when writing fails."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from tests.demos.samples import (
    BRANCHES,
    CONTINUOUS,
    EVERY_SENSOR,
    HYBRID,
    assert_equal,
    image,
    sample_demo,
    vector,
)
from unity_gym import _schema as schema
from unity_gym import demos
from unity_gym.demos._container import head_and_tail
from unity_gym.errors import UnityWarning

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("alignment", ["recorder", "trainer"])
@pytest.mark.parametrize("order", ["chw", "hwc"])
@pytest.mark.parametrize(
    "kind",
    [
        (EVERY_SENSOR, HYBRID, 5),
        (vector(4), CONTINUOUS, 0),
        (image(3, 3, 3), BRANCHES, 5),
        (vector(0), spaces.Discrete(4), 4),
    ],
)
def test_a_written_file_reads_back_equal(tmp_path, kind, order, alignment):
    demo, path = sample_demo(*kind), tmp_path / "new folder" / "démo with a very long name.demo"
    demos.write(path, demo, alignment, float_image_order=order)
    assert_equal(demos.read(path, alignment), demo)
    assert_equal(demos.read(path), demo)


def test_a_file_that_the_first_release_wrote_still_opens():
    """Never write this file anew: users have ones like it."""
    assert_equal(demos.read(Path(__file__).with_name("first_release.demo")), sample_demo())


def test_a_pickle_names_no_private_module():
    stored = pickle.dumps(demo := sample_demo())
    assert b"unity_gym.demos._" not in stored
    assert_equal(pickle.loads(stored), demo)


def test_reading_a_trainers_file_as_a_recorders_warns(tmp_path):
    demos.write(tmp_path / "a.demo", sample_demo(), "trainer")
    with pytest.warns(UnityWarning, match="one step late"):
        demos.read(tmp_path / "a.demo", "recorder")


def test_each_file_of_a_folder_is_read_with_its_own_alignment(tmp_path):
    demo = sample_demo()
    for alignment in ("recorder", "trainer"):
        demos.write(tmp_path / f"{alignment}.demo", demo, alignment)
    assert_equal(demos.read(tmp_path), replace(demo, episodes=demo.episodes * 2))


def test_episodes_can_be_trimmed_and_merged(tmp_path):
    demo = sample_demo()
    whole = demo.episodes[2]
    head, tail = whole[:2], whole[-1:]
    assert (len(head), head.truncated, len(tail), tail.truncated) == (2, False, 1, True)
    assert (head.observations["rgb"] == whole.observations["rgb"][:3]).all()
    assert (tail.observations["rgb"] == whole.observations["rgb"][2:]).all()
    assert (tail.actions["discrete"] == whole.actions["discrete"][2:]).all()
    merged = replace(demo, episodes=[head, tail, *demo.episodes])
    demos.write(tmp_path / "a.demo", merged)
    assert_equal(demos.read(tmp_path / "a.demo"), merged)
    with pytest.raises(TypeError, match="slice of steps"):
        whole[::2]


def test_an_episode_can_be_made_of_lists(tmp_path):
    episode = demos.Episode([[0], [1]], [2], [0.5])
    demos.write(tmp_path / "a.demo", demos.Demo("A", vector(1), spaces.Discrete(3), [episode]))
    (back,) = demos.read(tmp_path / "a.demo").episodes
    assert (back.observations.tolist(), back.actions.tolist()) == ([[0], [1]], [2])
    assert (back.rewards.tolist(), back.action_masks.tolist()) == ([0.5], [[True] * 3])


def test_a_choice_outside_its_branch_is_written_with_a_warning(tmp_path):
    demo = demos.Demo("A", vector(1), spaces.Discrete(3), [demos.Episode([[0], [1]], [3], [0])])
    with pytest.warns(UnityWarning, match="Episode 0 has choices outside"):
        demos.write(tmp_path / "a.demo", demo)
    with pytest.warns(UnityWarning, match="choices outside"):
        assert demos.read(tmp_path / "a.demo").episodes[0].actions.tolist() == [3]


def test_a_demo_of_no_episodes_reads_back(tmp_path):
    demos.write(tmp_path / "a.demo", replace(sample_demo(), episodes=[]))
    back = demos.read(tmp_path / "a.demo")
    assert (back.episodes, back.action_space) == ([], HYBRID)


def test_large_counts_never_push_the_header_over_the_brain():
    head, tail = head_and_tail("a" * 16, 2**31 - 1, 2**30, 1.0)
    assert len(head) == 33
    assert schema.DemoMeta.FromString(tail).records == 2**31 - 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observations": np.zeros((1, 2, 2, 3))}, r"observations as numbers of shape \(2, 2"),
        ({"observations": np.full((2, 2, 2, 3), 0.5)}, "uint8, which cannot hold"),
        ({"actions": [[0.5, 0]]}, "discrete actions as int32"),
        ({"action_masks": [[True]]}, "action_masks"),
        ({"rewards": []}, "no steps"),
        ({"truncated": True}, "both terminated and truncated"),
    ],
)
def test_an_episode_that_does_not_fit_is_named(tmp_path, change, cause):
    demo = sample_demo(image(2, 2, 3), BRANCHES)
    demo.episodes.append(replace(demo.episodes[0], **change))
    with pytest.raises(ValueError, match=f"Episode 4 .*{cause}"):
        demos.write(tmp_path / "a.demo", demo)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observation_space": spaces.Discrete(3)}, "cannot hold the observation Discrete"),
        ({"observation_space": spaces.Dict(a=vector(1))}, "cannot store the observation keys"),
        ({"action_space": spaces.Discrete(3, start=1)}, "cannot have the action space"),
    ],
)
def test_a_space_that_no_file_can_hold_is_named(tmp_path, change, cause):
    with pytest.raises(ValueError, match=cause):
        demos.write(tmp_path / "a.demo", replace(sample_demo(), **change))


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_the_old_file_survives_a_failure(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    (path := tmp_path / "a.demo").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(type(failure)):
        demos.write(path, sample_demo())
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
