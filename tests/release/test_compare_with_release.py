"""The comparison on random scenes finds a change in what an env returns, raises or sends."""

import shutil

import pytest

from tools.compare_with_release import describe_difference, recordings

SCENES = list(range(20))

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def released(release):
    return recordings(release, release, ["UnityVectorEnv"], SCENES)


def differences(released, tree, release):
    pairs = zip(released, recordings(tree, release, ["UnityVectorEnv"], SCENES), strict=True)
    return [text.partition("\n")[0] for pair in pairs if (text := describe_difference(*pair))]


def changed_copy(release, folder, file, old, new):
    tree = shutil.copytree(release, folder / "tree")
    path = tree / "unity_gym" / file
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")
    return tree


def reset_of(agents, replies, env="UnityParallelEnv"):
    """Return a recording of one reset, in a scene that expects two agents."""
    reset = {"call": "reset", "arguments": [], "returned": agents, "received": {"player": replies}}
    scene = {"env": env, "options": {"expected_agents": 2}}
    return {"scene": scene, "calls": [reset, {"call": "state", "returned": [agents]}]}


def test_a_reset_may_differ_only_by_waiting_longer_for_missing_agents():
    longer = reset_of(["a", "b"], ["reset", "no-op"])
    assert describe_difference(reset_of(["a"], ["reset"]), longer) is None
    assert describe_difference(reset_of(["a", "b"], ["reset"]), longer)
    assert describe_difference(reset_of(["a"], ["no-op"]), longer)
    assert describe_difference(reset_of(["a"], ["reset", "no-op"]), longer)
    assert describe_difference(reset_of(["a"], ["reset"], "UnityVectorEnv"), longer)


def test_the_order_in_which_players_are_served_makes_no_difference(release, released, tmp_path):
    tree = changed_copy(
        release, tmp_path, "_runner/vector.py", "= list(replies)", "= list(replies)[::-1]"
    )
    assert differences(released, tree, release) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "place"),
    [
        ("_runner/rows.py", "= ending.reward, ending", "= 0.0, ending", "['returned'][1]"),
        ("_runner/fleet.py", "(ResetNeeded, ValueError)", "(ValueError)", "['raised']"),
        (
            "_runner/policies.py",
            "np.isin(rows, decisions.starts)",
            "np.isin(rows, [])",
            "['received']",
        ),
    ],
)
def test_a_change_is_found(release, released, tmp_path, file, old, new, place):
    tree = changed_copy(release, tmp_path, file, old, new)
    assert any(place in line for line in differences(released, tree, release))
