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
        ("_envs/owner.py", "def pop_stats", "def _stats", "sb3.UnityVecEnv.pop_stats: Public"),
        ("_envs/vector.py", "num_processes: int = 1,", "", "removed: num_processes"),
        ("_envs/vector.py", "num_processes: int = 1", "num_processes: int = 2", "default"),
        ("_envs/pettingzoo_base.py", "max_cycles: int | None = None,", "", "removed: max_cycles"),
        ("_envs/single.py", ", **options: Unpack[EnvKeywords]", "", "removed: options"),
        ("_options.py", "    time_scale: ", "    speed: ", "Option was removed: time_scale"),
        ("_envs/single.py", "gymnasium.Env[Any, Any], ", "", "removed: gymnasium.Env"),
        ("_runner/batches.py", "    slots: NDArray[np.int64]\n", "", "PolicyBatch.slots"),
        ("compat/mlagents_envs/logging_util.py", "FATAL", "WARN", "logging_util.FATAL: Public"),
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
    replace(package, "**/*.py", "unity_gym._envs.single import", "unity_gym._single_env import")
    replace(package, "**/*.py", "PlayerOwner", "EnvBase")
    replace(package, "**/*.py", "PettingZooBase", "ZooEnv")
    assert list(breaking_changes(released, public_objects(package.parent))) == []


def test_methods_that_the_manual_leaves_out_can_go(released, package):
    hidden = "agent_count agent_info choose_actions constructor_arguments env_options"
    for name in [*hidden.split(), "is_waiting_with", "listen_to_stats"]:
        replace(package, "**/*.py", f"def {name}(", f"def _{name}(")
    assert list(breaking_changes(released, public_objects(package.parent))) == []


def test_a_keyword_can_move_into_typed_options(released, package):
    base = "_envs/pettingzoo_base.py"
    replace(package, base, "max_cycles: int | None = None,", "")
    replace(package, base, "Unpack[EnvKeywords]", "Unpack[PettingZooKeywords]")
    assert list(breaking_changes(released, public_objects(package.parent))) == []
