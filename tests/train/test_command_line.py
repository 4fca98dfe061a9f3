"""`mlagents-learn ARGS` is `unity-gym train ARGS`, and `--set` overrides any key."""

import json
from pathlib import Path

import pytest
import yaml

from tests.cli.commands import invoke

# `tools/record_unitys_trainer.py` takes them from Unity's parser.
from tests.learning.oracle.recordings import FOLDER
from tests.train.runs import RUN, SMALL, config_file, episodes, files, refusal, train

UNITYS_FLAGS = json.loads((FOLDER / "flags.json").read_text())
PPO = Path("results/ppo")
# A flag's words, the key of the stored config that shows it, and its value there.
STORED = {
    "--deterministic": ([], "behaviors.Agent.network_settings.deterministic", True),
    "--seed": ([7], "env_settings.seed", 7),
    "--num-envs": ([2], "env_settings.num_envs", 2),
    "--num-areas": ([3], "env_settings.num_areas", 3),
    "--env-args": (["--seed", "-x", "--"], "env_settings.env_args", ["--seed", "-x", "--"]),
    "--max-lifetime-restarts": ([-1], "env_settings.max_lifetime_restarts", -1),
    "--timeout-wait": ([99], "env_settings.timeout_wait", 99),
    "--width": ([300], "engine_settings.width", 300),
    "--height": ([200], "engine_settings.height", 200),
    "--quality-level": ([1], "engine_settings.quality_level", 1),
    "--time-scale": ([3], "engine_settings.time_scale", 3),
    "--target-frame-rate": ([-2], "engine_settings.target_frame_rate", -2),
    "--capture-frame-rate": ([0], "engine_settings.capture_frame_rate", 0),
    "--no-graphics": ([], "engine_settings.no_graphics", True),
    "--torch-device": (["cpu"], "torch_settings.device", "cpu"),
}
# What the players are then started with.
OPTIONS = {
    "--num-areas": ("num_areas", 3),
    "--env-args": ("args", ["--seed", "-x", "--"]),
    "--timeout-wait": ("timeout", 99),
    "--time-scale": ("time_scale", 3),
    "--no-graphics": ("graphics", False),
}
NOTED = {
    "--base-port": ([6000], "each player gets a free port"),
    "--restarts-rate-limit-n": ([5], "Only max_lifetime_restarts limits"),
    "--restarts-rate-limit-period-s": ([5], "Only max_lifetime_restarts limits"),
    "--no-graphics-monitor": ([], "graphics if there are cameras"),
    "--debug": ([], "errors name their cause"),
    "--train": ([], "the command trains unless"),
    "--torch": ([], "always uses torch"),
    "--tensorflow": ([], "always uses torch"),
}
BELOW = {
    "--env",
    "--resume",
    "--load",
    "--force",
    "--initialize-from",
    "--inference",
    "--results-dir",
    "--run-id",
}


@pytest.fixture
def config():
    return config_file(behaviors={"Agent": SMALL | {"max_steps": 64}})


def stored(key, folder=PPO):
    value = yaml.safe_load((folder / "configuration.yaml").read_bytes())
    for part in key.split("."):
        value = value[part]
    return value


def test_each_of_unitys_flags_has_a_test():
    assert set(UNITYS_FLAGS) == {*STORED, *NOTED, *BELOW, "-h", "--help"}
    assert invoke("train", "-h").stdout == invoke("train", "--help").stdout


@pytest.mark.parametrize("flag", STORED)
def test_a_flag_has_its_effect(scripted, config, flag):
    (words, key, value), script = STORED[flag], scripted(episodes())
    assert train_first(config, "--env=scene", flag, *words)["notes"] == []
    assert stored(key) == value
    if flag in OPTIONS:
        name, option = OPTIONS[flag]
        assert getattr(script.players[0].options.player, name) == option
    if key.startswith("engine_settings") and flag not in OPTIONS:
        sent = b"".join(payload for _, payload in script.players[0].greeting.messages)
        assert value.to_bytes(4, "little", signed=True) in sent
    assert len(script.players) == (2 if flag == "--num-envs" else 1)


def train_first(*words):
    """`--json` must come before `--env-args`."""
    result = invoke("train", "--json", *words)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("flag", NOTED)
def test_a_note_says_why_a_flag_needs_no_effect(scripted, config, flag):
    scripted(episodes())
    words, reason = NOTED[flag]
    (note,) = train(config, "--env", "scene", flag, *words)["notes"]
    assert reason in note


def test_the_flags_that_choose_a_run(scripted, config):
    script, words = scripted(episodes()), (config, "--env", "scene", "--results-dir", "out")
    train(*words, "--seed", -1)
    assert (
        Path(script.players[0].build).name,
        stored("env_settings.seed", Path("out/ppo")) >= 0,
    ) == (
        "scene",
        True,
    )
    for flag, steps in {"--resume": 70, "--load": 80, "--force": 65}.items():
        assert train(*words, flag, "--steps", steps)["behaviors"]["Agent"]["steps"] == steps
    assert "starts from" in train(*words, "--run-id=b", "--initialize-from=ppo")["notes"][0]


def test_the_build_is_the_configs_or_else_the_editor(scripted, config):
    script = scripted(episodes())
    train(config)
    train(config, "--force", "--set", "env_settings.env_path=game")
    train("editor", PPO / "configuration.yaml", "--force")
    assert [x.build and Path(x.build).name for x in script.players] == [None, "game", None]


def test_inference_plays_the_runs_model_and_changes_nothing():
    train("builtin:balance", "--steps", 8000, "--num-areas", 8, "--seed", 0)
    before = files("results")
    for words in (["--resume"], ["--initialize-from", "balance", "--run-id", "other"]):
        report = train("builtin:balance", "--inference", "--steps", 2000, *words)
        assert report["behaviors"][0]["mean_return"] > 4  # at random, about 2
    assert files("results") == before
    assert "is not the folder of a run" in refusal(
        "builtin:balance", "--inference", "--run-id", "x"
    )


def test_set_overrides_a_file_and_the_settings_that_are_chosen(scripted, config):
    scripted(episodes())
    words = ["hyperparameters.learning_rate=1e-2", "behaviors.Agent.time_horizon=9", "max_steps=5"]
    words += ["environment_parameters.a.b=3", "reward_signals.curiosity.strength=0.5"]
    for given, size in [([config], 64), ([], 256)]:
        train("scene", *given, "--force", *(f"--set={word}" for word in words))
        own = stored("behaviors.Agent", RUN)
        numbers, signals = own["hyperparameters"], own["reward_signals"]
        assert (numbers["learning_rate"], numbers["buffer_size"]) == (0.01, size)
        assert (own["time_horizon"], own["max_steps"]) == (9, 5)
        assert (signals["extrinsic"]["strength"], signals["curiosity"]["strength"]) == (1, 0.5)
        assert list(stored("environment_parameters", RUN)) == ["a.b"]


@pytest.mark.parametrize("has_file", [True, False])
@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("max_steps", "takes KEY=VALUE"),
        ("max_steps=many", "max_steps"),
        ("hyperparameters.lerning_rate=1", "Did you mean 'learning_rate'?"),
        ("learning_rate=1", "hyperparameters.learning_rate"),
        ("max_step=1", "Did you mean 'max_steps'?"),
    ],
)
def test_a_mistake_in_set_is_refused_before_a_player_starts(
    scripted, config, has_file, word, cause
):
    script = scripted(episodes())
    assert cause in refusal("scene", *[config] * has_file, "--set", word)
    assert not script.players


def test_a_lone_model_gets_the_commands_that_clone_it():
    model = train("builtin:balance", "--steps", 1)["behaviors"]["Balance"]["model"]
    message = refusal("builtin:balance", "--initialize-from", model, "--run-id", "new")
    record, clone = (line.split()[1:] for line in message.splitlines()[1:])
    assert invoke(*record).exit_code == 0
    assert invoke(*clone, "--steps", 256, "--force").exit_code == 0
    assert "Pretraining Loss" in Path("results/balance/progress.csv").read_text()
