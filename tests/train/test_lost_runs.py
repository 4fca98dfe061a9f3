"""Nothing that a game or a user does may lose a run, spoil it, or touch the user's files."""

import errno
import itertools
import math
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import unity_gym
from tests.scripted import Tick, asks, ends, floats
from tests.train.games import cue_game, sees_cue
from tests.train.runs import (
    RUN,
    SMALL,
    config_file,
    episodes,
    files,
    refusal,
    scalars,
    small,
    started,
    state,
    statistic,
    status_of,
    train,
    weights,
)
from unity_gym._files import open_atomic
from unity_gym._train import api
from unity_gym.errors import UnityWarning

TRAINERS = {
    "ppo": SMALL,
    "poca": SMALL | {"trainer_type": "poca"},
    "sac": {"trainer_type": "sac", "hyperparameters": {"batch_size": 16, "steps_per_update": 32}},
}


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(part)


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("number", [math.nan, math.inf, 1e9, 3e38])
def test_a_bad_number_reaches_no_file(scripted, trainer, number):
    def scene():
        yield [asks(0)]
        for tick in itertools.count():
            sees, reward = (number if tick == at else tick % 3 for at in (70, 90))
            yield [ends(0, sees, reward), asks(0)] if tick % 4 == 0 else [asks(0, sees, reward)]

    scripted(scene)
    settings = TRAINERS[trainer] | {"network_settings": {"normalize": True, "hidden_units": 8}}
    with pytest.warns(UnityWarning, match="'vector'|reward"):
        unity_gym.train("scene", {"default_settings": settings}, steps=200)
    assert all((each.double().abs() < 1e4).all() for each in tensors_in(state()))
    with pytest.warns(UnityWarning):
        assert unity_gym.train("scene", steps=300, resume=True).complete


def test_one_huge_observation_changes_nothing_of_what_is_learnt(scripted):
    cue_game(scripted, lambda cue, tick, random: sees_cue(1e9 if tick == 20 else cue, tick, random))
    with pytest.warns(UnityWarning, match="VectorSensor_size2"):
        run = unity_gym.train("scene", steps=4000, seed=0)
    assert run.history("Environment/Cumulative Reward")[1][-1] > 0.95


@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
def test_bad_numbers_that_keep_coming_save_and_stop_the_run(scripted):
    scripted(lambda: ([asks(0, 1 if tick < 100 else math.nan)] for tick in itertools.count()))
    assert "'vector'" in refusal(*small("--steps", 1000))
    assert 95 < state()["steps"] <= 100


@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
def test_no_statistic_stops_a_run_or_takes_a_tag_of_ours(scripted):
    values = {"huge": 3.4e38, "nan": math.nan, "Policy/Entropy": -5, "time/left": 7}
    messages = [statistic(key, value, histogram=True) for key, value in values.items()]
    scripted(lambda: (Tick([asks(0)], messages) for _ in itertools.count()))
    train(*small("--steps", 128))
    events = scalars(RUN / "Agent")
    assert (events["Game/Policy/Entropy"][128], events["time/left"][128]) == (-5, 7)
    assert events["Policy/Entropy"][128] > 0


def test_only_the_runs_own_files_are_deleted(scripted):
    scripted(episodes())
    train(*small("--steps", 64))
    train(*small("--steps", 64, "--run-id", "scene/Agent/nested"))
    theirs = ["Agent/notes.txt", "Agent/Agent-1.onnx", "Agent/events.out.tfevents.mine", "a.ckpt"]
    for name in theirs:
        (RUN / name).write_text("mine")
    before = files(RUN / "Agent/nested") | {RUN / name: b"mine" for name in theirs}
    train(*small("--steps", 256, "--force", keep_checkpoints=1, checkpoint_interval=64))
    assert before.items() <= files(RUN).items()


def test_force_keeps_the_old_run_until_the_new_one_has_learnt(scripted):
    scripted(episodes())
    train(*small("--steps", 64))
    before = files(RUN)
    scripted([[asks(0)]] * 30 + [ConnectionError()])
    train(*small("--force", "--max-lifetime-restarts", 0), code=1)
    assert files(RUN) == before


def test_a_run_that_finishes_while_another_starts_is_not_replaced(scripted, monkeypatch):
    scripted(episodes())
    loading = api._without_garbage_collection

    def meanwhile():
        monkeypatch.setattr(api, "_without_garbage_collection", loading)
        before.append(unity_gym.train("scene", steps=5) and files(RUN))
        return loading()

    before = []
    monkeypatch.setattr(api, "_without_garbage_collection", meanwhile)
    assert "Another run has written" in refusal("scene", "--steps", 9)
    assert [files(RUN)] == before


def test_a_parameter_that_is_given_once_keeps_the_lesson(scripted):
    scripted(episodes())
    criteria = {"behavior": "Agent", "measure": "reward", "threshold": 1, "min_lesson_length": 20}
    lessons = [
        {"name": "easy", "value": 1, "completion_criteria": criteria},
        {"name": "hard", "value": 7},
    ]
    config = config_file(
        default_settings=SMALL, environment_parameters={"level": {"curriculum": lessons}}
    )
    assert train("scene", config, "--steps", 64)["lessons"] == {"level": 1}
    train("scene", config, "--resume", "--steps", 66, "-p", "level=1")
    assert train("scene", config, "--resume", "--steps", 68)["lessons"] == {"level": 1}
    assert train("scene", "--resume", "--steps", 70, "-p", "level=1")["lessons"] == {"level": 0}
    assert train("scene", "--resume", "--steps", 72)["lessons"] == {"level": 1}


def test_a_behavior_that_comes_very_late_is_resumed_with_its_sensors(scripted):
    sees = [floats([1], "a"), floats([2, 3], "b")]

    def scene():
        for tick in itertools.count():
            yield [asks(0, sees), asks(1, sees, key="Late?team=0")][: 1 + (tick > 2050)]

    scripted(scene)
    config = config_file(behaviors={"Agent": {"max_steps": 2060}, "Late": {"max_steps": 20}})
    train("scene", config, "--sensor", "b", "--set", "network_settings.hidden_units=4")
    report = train("scene", "--resume", "--set", "behaviors.Late.max_steps=30")
    assert report["behaviors"]["Late"]["steps"] == 30
    assert [each["name"] for each in state(behavior="Late")["spec"]["sensors"]] == ["b"]


def test_the_next_start_removes_a_killed_saves_draft(scripted):
    scripted(episodes())
    train(*small("--steps", 5))
    before, saving = set(files(RUN)), open_atomic(RUN / "Agent/Agent-9.ckpt")
    saving.__enter__().close()
    (draft,) = set(files(RUN)) - before
    train("scene", "--resume", "--steps", 6)
    assert not draft.exists()


def test_any_name_can_be_a_behaviors(scripted):
    names = ["trainer.ckpt", "run_logs", "REPORT.html", "nul", "a", "A", "a.onnx", "x" * 300, "."]
    scripted(lambda: ([asks(n, key=f"{x}?team=0") for n, x in enumerate(names)] for _ in range(9)))
    models = [own["model"] for own in train(*small("--steps", 3))["behaviors"].values()]
    assert len({model.casefold() for model in models if Path(model).is_file()}) == len(names)
    assert train("scene", "--resume", "--steps", 5)["complete"]


def test_a_full_disk_is_named_and_leaves_the_checkpoint(scripted, monkeypatch):
    def save(state, file):
        try:
            raise OSError(errno.ENOSPC, "No space left on device")
        except OSError:
            raise RuntimeError("unexpected pos")  # noqa: B904  # as torch does

    scripted(episodes())
    train(*small("--steps", 5))
    monkeypatch.setattr(torch, "save", save)
    assert "The disk is full" in refusal("scene", "--resume", "--steps", 9)
    assert state()["steps"] == 5


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_stored_config_repeats_a_run_that_had_no_seed(trainer):
    signals = {"reward_signals": {"extrinsic": {}, "rnd": {}}, "max_steps": 128}
    train("builtin:balance", config_file(default_settings=TRAINERS[trainer] | signals))
    train("results/balance/configuration.yaml", "--run-id", "again")
    for name in ("Balance.onnx", "trainer.ckpt", "Balance/Balance-128.ckpt"):
        assert (
            Path("results/balance", name).read_bytes() == Path("results/again", name).read_bytes()
        )


def test_each_behavior_starts_only_from_its_own_weights(scripted):
    def scene(*names):
        scripted([[asks(n, key=f"{name}?team=0") for n, name in enumerate(names)]] * 9)

    scene("A", "C")
    train(*small("--steps", 1, "--run-id", "old"))
    scene("A", "B")
    notes = train(*small("--steps", 1, "--initialize-from", "old"))["notes"]
    old = [weights("results/old/trainer.ckpt", name) for name in "AC"]
    assert (weights(behavior="A"), weights(behavior="B") in old) == (old[0], False)
    assert any("'B' starts afresh" in note for note in notes)


class _RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("kind", ["text", "empty", "list", "code"])
def test_a_file_that_is_no_checkpoint_is_named_and_runs_nothing(scripted, kind):
    scripted(episodes())
    Path("x.ckpt").write_text("hello" * (kind == "text"))
    if kind in ("list", "code"):
        torch.save([1] if kind == "list" else {"format": 2, "behaviors": _RunsCode()}, "x.ckpt")
    assert "is not a checkpoint" in refusal(*small("--initialize-from", "x.ckpt"))
    assert not Path("ran").exists()


def test_an_sb3_trainer_refuses_our_checkpoint():
    stable_baselines3 = pytest.importorskip("stable_baselines3", reason="needs the sb3 extra")
    train("builtin:balance", "--steps", 1)
    with unity_gym.UnityAsyncEnv("builtin:balance") as env:
        trainer = unity_gym.sb3.Trainer(env)
        trainer.add(stable_baselines3.PPO, "MlpPolicy")
        with pytest.raises(ValueError, match="a checkpoint of unity-gym train"):
            trainer.initialize_from("results/balance/Balance/Balance-1.ckpt")


def test_a_replay_buffer_holds_each_image_once(scripted):
    def see(cue, tick, random):
        return [floats(random.random((3, 20, 20)), "grid")]

    def scene():
        random = np.random.default_rng(0)
        return ([asks(0, see(0, 0, random))] for _ in itertools.count())

    scripted(scene)
    numbers = {"buffer_size": 100, "buffer_init_steps": 1000}
    train(*small("--steps", 300, trainer_type="sac", hyperparameters=numbers))
    ((images,), _) = state()["replay"]["states"]
    assert len(images) <= 102


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["hyperparameters.buffer_size=1e12"], "GB of memory"),
        (
            ["network_settings.num_layers=100", "network_settings.hidden_units=32768"],
            "GB of memory",
        ),
        (["env_settings.num_envs=10000"], "10,000 players"),
    ],
)
def test_what_this_machine_cannot_hold_is_refused(scripted, words, cause):
    scripted(episodes())
    assert cause in refusal("scene", *(f"--set={word}" for word in words))


def test_one_of_two_players_that_others_start_may_go_and_come_back(real_player):
    def start(own_port):
        players.append(subprocess.Popen([real_player("live"), "--mlagents-port", str(own_port)]))

    def start_both():
        while f"port {port + 1}" not in Path("stderr.txt").read_text():
            time.sleep(0.05)
        start(port)
        start(port + 1)

    def wait_for(steps):
        while status_of("results/editor")["Live"]["steps"] < steps:
            time.sleep(0.02)

    port = 23_456  # below the ports that the system hands out
    players, config = [], config_file(default_settings=SMALL | {"checkpoint_interval": 50})
    Path("stderr.txt").touch()
    threading.Thread(target=start_both, daemon=True).start()
    process = started("results/editor", 50, "editor", config, "--num-processes", 2, "--port", port)
    try:
        players[0].kill()
        wait_for(status_of("results/editor")["Live"]["steps"] + 200)
        start(port)
        players[1].kill()
        wait_for(status_of("results/editor")["Live"]["steps"] + 200)
    finally:
        for each in (process, *players):
            each.kill()
            each.communicate()
