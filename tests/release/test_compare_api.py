"""The API check fails on changes that users would notice, and on no others."""

import shutil

import pytest

pytest.importorskip("griffe", reason="needs the dev extra")

from tools.compare_api import breaking_changes, public_objects

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def released(release):
    return public_objects(release)


@pytest.fixture
def package(release, tmp_path):
    return shutil.copytree(release / "unity_gym", tmp_path / "unity_gym")


def replace(package, pattern, old, new):
    texts = {file: file.read_text(encoding="utf-8") for file in package.glob(pattern)}
    assert any(old in text for text in texts.values())
    for file, text in texts.items():
        file.write_text(text.replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "old", "new", "change"),
    [
        ("_envs/single.py", "def action_masks", "def _masks", "UnityEnv.action_masks: Public"),
        ("_envs/base.py", "def pop_stats", "def _stats", "sb3.UnityVecEnv.pop_stats: Public"),
        ("_envs/vector.py", "num_processes: int = 1,", "", "removed: num_processes"),
        ("_envs/vector.py", "num_processes: int = 1", "num_processes: int = 2", "default"),
        ("_envs/zoo.py", "max_cycles: int | None = None,", "", "removed: max_cycles"),
        ("_envs/single.py", ", **options: Any", "", "removed: options"),
        ("_envs/single.py", "gymnasium.Env[Any, Any], ", "", "removed: gymnasium.Env"),
        ("_runner/policies.py", "    slots: NDArray[np.int64]\n", "", "PolicyBatch.slots"),
        ("_ticks.py", "class Tick", "class Message", "unity_gym.Tick: Public"),
        ("errors.py", "SceneError(UnityError)", "SceneError(Exception)", "errors.UnityError"),
        ("side_channels/_stats.py", "def get_and_reset", "def take", "get_and_reset_stats"),
        ("onnx/_policy.py", ", *, deterministic: bool = True", "", "removed: deterministic"),
    ],
)
def test_a_breaking_change_is_named(released, package, file, old, new, change):
    replace(package, file, old, new)
    assert change in "\n".join(breaking_changes(released, public_objects(package.parent)))


def test_private_modules_and_base_classes_can_change(released, package):
    (package / "_envs/single.py").rename(package / "_single_env.py")
    replace(package, "**/*.py", "unity_gym._envs.single_env", "unity_gym._single_env")
    replace(package, "**/*.py", "BaseEnv", "EnvBase")
    replace(package, "**/*.py", "ZooEnv", "PettingZooBase")
    assert list(breaking_changes(released, public_objects(package.parent))) == []


def test_a_keyword_can_move_into_typed_options(released, package):
    typed = "from typing import TypedDict, Unpack\nclass Keys(TypedDict):\n    max_cycles: int\n"
    replace(package, "_envs/zoo.py", "max_cycles: int | None = None,", "")
    replace(package, "_envs/zoo.py", "**options: Any", "**options: Unpack[Keys]")
    replace(package, "_envs/zoo.py", "class ZooEnv", f"{typed}class ZooEnv")
    assert list(breaking_changes(released, public_objects(package.parent))) == []
