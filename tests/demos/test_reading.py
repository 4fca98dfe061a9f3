"""Records become episodes, in every generation's habits."""

import numpy as np
import pytest
from gymnasium import spaces

from tests.demos.samples import BARE_BRAIN, BRAIN, bare, file_of, pair
from tests.scripted import floats
from unity_gym import _schema as schema
from unity_gym import demos
from unity_gym.errors import DemoError, UnityWarning

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def read_records(records, brain=BRAIN, **options):
        (tmp_path / "a.demo").write_bytes(file_of(records, brain))
        return demos.read(tmp_path / "a.demo", **options)

    return read_records


def told(demo):
    return [
        (e.observations[:, 0].tolist(), e.actions.tolist(), e.rewards.tolist(), e.terminated)
        for e in demo.episodes
    ]


MODERN = [
    pair(10, 0, reward=9),
    pair(11, 1, reward=1, group_reward=0.5),
    pair(12, 2, reward=2, done=True),
    pair(13, 0, reward=9, done=True),  # an ending with no decision before it
    pair(20, 0),
    pair(21, 3, reward=3),
]


def test_an_action_is_taken_from_the_record_after_its_observation(read):
    assert told(read(MODERN)) == [
        ([10, 11, 12], [1, 2], [1.5, 2], True),
        ([20, 21], [3], [3], False),
    ]


def test_the_trainers_alignment_takes_it_from_the_same_record(read):
    assert [e.actions.tolist() for e in read(MODERN, alignment="trainer").episodes] == [[0, 1], [0]]


@pytest.mark.parametrize(
    ("record", "brain", "agent"), [(bare, BARE_BRAIN, 5), (pair, BRAIN, -5), (pair, BRAIN, 5)]
)
def test_up_to_0_13_a_done_record_opens_the_next_episode(read, record, brain, agent):
    records = [
        record(10, 0, id=agent),
        record(11, 1, id=agent, reward=1),
        record(20, 2, id=agent, reward=2, done=True),
        record(30, 3, id=agent, reward=3, done=True),
        record(31, 4, id=agent, reward=4),
    ]
    assert told(read(records, brain)) == [
        ([10, 11, 11], [1, 2], [1, 2], True),
        ([20, 20], [3], [3], True),
        ([30, 31], [4], [4], False),
    ]
    assert told(read(records, brain, reset_on_done=False)) == [([10, 11, 20], [1, 2], [1, 2], True)]


def test_masks_belong_to_the_observation_that_was_answered(read):
    records = [pair(0, 0, action_mask=bytes([1] + [0] * 8)), pair(1, 1), pair(2, 0)]
    assert read(records).episodes[0].action_masks.tolist() == [[False] + [True] * 8, [True] * 9]


def test_float_images_are_in_the_order_that_unity_stores_unless_told(read):
    grid = floats(np.arange(24).reshape(2, 3, 4), dimension_properties=[1, 2, 2])
    records = [pair(0, 0, observations=[grid])] * 2
    with pytest.warns(UnityWarning, match="order of its float images"):
        assert (read(records).episodes[0].observations == np.arange(24).reshape(3, 4, 2)).all()
    planes = read(records, float_image_order="chw").episodes[0].observations
    assert (planes == np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0)).all()


def test_the_actions_of_actuator_components_are_kept(read):
    records = [pair(0, [0, 0]), pair(1, [5, 2])]
    with pytest.warns(UnityWarning, match="does not declare all its branches"):
        assert read(records).action_space == spaces.MultiDiscrete([9, 3])
    demo = read(records, action_space=spaces.MultiDiscrete([9, 4]))
    assert demo.action_space == spaces.MultiDiscrete([9, 4])
    assert demo.episodes[0].actions.tolist() == [[5, 2]]


def test_a_choice_outside_its_branch_is_kept_with_a_warning(read):
    with pytest.warns(UnityWarning, match="choices outside its branches"):
        assert read([pair(0, 0), pair(1, -1)]).episodes[0].actions.tolist() == [-1]


def test_a_folder_is_read_in_order_of_name_and_episodes_never_span_files(tmp_path, monkeypatch):
    folder = tmp_path / "my [demos]"
    folder.mkdir()
    (folder / "a.demo").write_bytes(file_of([]))
    (folder / "c.demo").write_bytes(file_of([pair(3, 0), pair(4, 2)]))
    (folder / "b.demo").write_bytes(file_of([pair(1, 0), pair(2, 1)]))
    (folder / "b.demo.meta").write_text("guid: 0")
    (folder / "._b.demo").write_text("from macOS")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert told(demos.read("~/my [demos]")) == [
        ([1, 2], [1], [0], False),
        ([3, 4], [2], [0], False),
    ]

    other = schema.DemoBrain(brain_name="Other", action_sizes=[3])
    (folder / "d.demo").write_bytes(file_of([pair(0, 0)], other))
    with pytest.raises(DemoError, match=r"d\.demo and .*b\.demo differ"):
        demos.read(folder)
    with pytest.raises(DemoError, match=r"has no \.demo file"):
        demos.read(tmp_path)


def test_a_misspelt_alignment_is_refused(read):
    with pytest.raises(ValueError, match="alignment"):
        read(MODERN, alignment="recoder")
