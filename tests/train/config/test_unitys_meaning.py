"""A file gives the settings that it gives to Unity's loader, and a stored one those that it had."""

import json
from pathlib import Path

import pytest
import yaml

from tests.conftest import folder_from
from tests.train.config.unitys_loader import (
    DIGESTS,
    OUR_FILES,
    comparable,
    digest,
    our_settings,
    published_files,
)
from unity_gym._train.config.config_file import read_config, write_config
from unity_gym._train.config.unsupported_keys import Support

UNITYS = json.loads(DIGESTS.read_text(encoding="utf-8"))
RELEASED = sorted((Path(__file__).parents[2] / "release/v0_2/files").glob("*/configuration.yaml"))


def read(text):
    Path("config.yaml").write_text(text, encoding="utf-8")
    return read_config(Path("config.yaml"))[0]


def assert_means_what_it_does_to_unity(name, path):
    assert digest(our_settings(path)) == UNITYS[name], "tools/compare_configs.py shows where"
    config, repeated_keys = read_config(path)
    Support(print, ignores_unsupported=False).check(config, repeated_keys)
    write_config(Path("stored.yaml"), config)
    assert digest(our_settings(Path("stored.yaml"))) == UNITYS[name]


@pytest.mark.parametrize("name", OUR_FILES)
def test_our_files(name):
    read(OUR_FILES[name])
    assert_means_what_it_does_to_unity(name, Path("config.yaml"))


def test_each_published_file_that_unity_accepts():
    shared = folder_from("UNITY_GYM_SHARED_FILES", "the configs that others wrote")
    files = published_files(shared / "configs")
    for name in sorted(UNITYS.keys() - OUR_FILES.keys()):
        assert_means_what_it_does_to_unity(name, files[name])


def test_what_unity_skips_gets_a_note_with_the_nearest_key():
    support = Support(print, ignores_unsupported=False)
    support.check(read(OUR_FILES["skipped_keys"] + OUR_FILES["parameters"]), ())
    notes = dict(note.split(": ", 1) for note in support.notes)
    hints = {
        "behaviors.A.network_settings.conditioning_type": "'goal_conditioning_type'?",
        "behaviors.A.network_settings.use_recurrent": "`memory:`",
        "behaviors.A.network_settings.memory.size": "memory_size",
        "behaviors.A.reward_signals.gail.network_settings.units": "hidden_units",
        "behaviors.A.self_play.windows": "'window'?",
        "behaviors.A.behavioral_cloning.step": "'steps'?",
        "environment_parameters.sampler.curriculum.0.value.remark": "sampler_type",
        "environment_parameters.lessons.curriculum.0.completion_criteria.treshold": "'threshold'?",
        "torch_settings.devise": "'device'?",
    }
    assert notes.keys() == hints.keys()
    assert [key for key, hint in hints.items() if hint not in notes[key]] == []


def test_sac_beside_defaults_for_ppo_shares_what_they_name():
    config = read(
        "default_settings: {hyperparameters: {batch_size: 7, beta: 0.5}}\n"
        "behaviors: {A: {trainer_type: sac}}"
    )
    numbers = config.behaviors["A"].hyperparameters
    assert (numbers.batch_size, numbers.buffer_size, numbers.model_extra) == (7, 50_000, {})


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.parent.name)
def test_a_file_that_the_release_stored_keeps_each_value(path):
    stored = comparable(yaml.safe_load(path.read_bytes()))
    assert stored.items() <= comparable(read_config(path)[0].model_dump(mode="json")).items()


def test_the_nulls_that_the_release_stored_follow_the_behaviors_own_keys():
    own = read("""
default_settings: &stored
  hyperparameters: {learning_rate_schedule: linear, beta_schedule: null, epsilon_schedule: null}
  reward_signals:
    extrinsic: {strength: 1.0, network_settings: null}
    rnd: {network_settings: null, encoding_size: null, learning_rate: null}
  self_play: {save_steps: 100, team_change: null}
  time_horizon: null
behaviors:
  A:
    <<: *stored
    hyperparameters: {learning_rate_schedule: constant, beta_schedule: null, epsilon_schedule: null}
    reward_signals:
      extrinsic: {strength: 0.0, network_settings: null}
      rnd: {network_settings: null, encoding_size: 8, learning_rate: null}
    self_play: {save_steps: 3, team_change: null}
""").behaviors["A"]
    numbers, signals = own.hyperparameters, own.reward_signals
    assert (numbers.beta_schedule, numbers.epsilon_schedule) == ("constant", "constant")
    assert (signals.rnd.network_settings.hidden_units, signals.rnd.learning_rate) == (8, 1e-4)
    assert (signals.extrinsic.strength, own.self_play.team_change, own.time_horizon) == (0, 15, 64)
