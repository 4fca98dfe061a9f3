"""Config files as people write them: each is read, or refused with its cause."""

import re
import shutil
from pathlib import Path

import pytest

from tests.conftest import folder_from
from unity_gym._train.config.config_file import read_config, write_config
from unity_gym._train.config.flags import Flags, env_keywords
from unity_gym._train.config.unsupported_keys import Support
from unity_gym._train.run_plan import given_config, plan_run
from unity_gym.side_channels import GaussianSampler, MultiRangeSampler, UniformSampler

DEMO = Path(__file__).parents[2] / "demos" / "first_release.demo"
CLEAN = """\
behaviors:
  Walker:
    trainer_type: ppo
    hyperparameters:
      learning_rate: 0.0003
    network_settings:
      normalize: true
    max_steps: 500000
"""
ALIASES = "default_settings:\n  a0: &a0 {b: 1}\n" + "".join(
    f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(10)
)


@pytest.fixture
def published():
    return folder_from("UNITY_GYM_SHARED_FILES", "the configs that others wrote") / "configs"


def planned(text, **flags):
    Path("config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    options = flags.pop("player_options", {})
    given = Flags("game", options, Path("config.yaml"), **flags)
    support = Support(lambda line: None, given.ignore_unsupported)
    return plan_run(given, given_config(given, support), support)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("0.0003", "3e-4").replace("500000", "5.0e5"),
        CLEAN.replace("0.0003", '"3.0E-4"').replace("500000", "5e5"),
        CLEAN.replace("500000", "500_000  # größer").replace("true", "True"),
        CLEAN.replace("500000", "5.0e+5").replace("true", "yes"),
        "---\ndefault_settings: null\nenvironment_parameters:\n" + CLEAN + "    self_play: null\n",
        CLEAN + "    reward_signals:\n      extrinsic:\n",
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        (CLEAN + "# größer").encode("cp1252"),
        ("# 設定\n" + CLEAN).encode("shift_jis"),
        CLEAN.replace("  ", "\t").replace("\n", "\r\n"),
        CLEAN.replace("  ", "\xa0 "),
        CLEAN.replace(": ", ":\t").replace("\n", "\t# why\n\t\n\t# and why not\n"),
        CLEAN.replace("ppo", "!!python/object/apply:os.system [ppo]"),
        "behaviors: !!python/object/apply:collections.defaultdict\n"
        "  args: [!!python/name:os.abort '']\n"
        "  dictitems: {Walker: {network_settings: {normalize: true}}}\n",
    ],
)
def test_other_ways_to_write_a_file_give_the_same_settings(text):
    plan = planned(text)
    assert plan.config.model_dump() == planned(CLEAN).config.model_dump()
    assert plan.support.notes == []


def test_boilerplate_is_taken_without_a_word():
    text = CLEAN.replace("true", "true\n      goal_conditioning_type: hyper") + (
        "    threaded: true\n"
        "    reward_signals:\n"
        "      extrinsic: {gamma: 0.9, network_settings: {hidden_units: 7, memory: null}}\n"
        "      curiosity: {strength: 0, encoding_size: 256}\n"
        "      gail: {strength: 0.0, demo_path: nowhere.demo}\n"
        "    behavioral_cloning: {strength: 0, demo_path: nowhere.demo}\n"
        "env_settings: {seed: -1, base_port: 5005, env_path: null}\n"
        "engine_settings: {no_graphics: false}\n"
    )
    plan = planned(text)
    assert plan.support.notes == []
    assert env_keywords(plan.config, plan.flags) == {"max_restarts": 10}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CLEAN.replace("  Walker", "\tWalker"), "line 2 .* spaces, not tabs"),
        (CLEAN.replace("    max_steps", "   max_steps"), "line 8 is not valid YAML"),
        (CLEAN.replace("rate: ", "rate:"), "Walker.hyperparameters: .* a space after its colon"),
        (CLEAN.replace("Walker", "Läufer").encode("cp1252"), "encoding UTF-8"),
        (CLEAN.replace("Walker", "'Läufer'").encode("cp1252"), "encoding UTF-8"),
        (CLEAN.encode("utf-16-le"), "encoding UTF-8"),
        (ALIASES, "over 1 MB when its aliases"),
        (ALIASES.replace("[", "{<<: [").replace("]", "]}"), "over 1 MB when its aliases"),
        ("behaviors: &a {A: *a}", "contain themselves"),
        ("behaviors:\n" + "".join(f"  A{n}:\n" for n in range(1001)), "more than 1,000"),
        (CLEAN + "env_settings: {num_envs: 10000}", "10,000 players"),
        (CLEAN.replace("500000", "500.000"), "max_steps: .* without points or commas"),
        (CLEAN.replace("500000", "1.000.000"), "max_steps: .* without points or commas"),
        (CLEAN.replace("500000", "500,000"), "max_steps: .* without points or commas"),
        ("behaviors: {A: {max_steps: 500,000}}", "A.000: There is no such key"),
        ("behaviors: {A: {max_steps:9}}", "Did you mean 'max_steps'"),
        (CLEAN.replace("500000", "0500000"), "max_steps: .* without a 0 in front"),
        (CLEAN.replace("500000", "1:30"), "max_steps: .* without a colon"),
        (CLEAN.replace("500000", "9" * 5000), "config.yaml' cannot be read"),
        (CLEAN.replace("true", "!!bool perhaps"), "config.yaml' cannot be read"),
        (CLEAN.replace("normalize", "hidden_units"), "hidden_units: .* not true or false"),
        (CLEAN.replace("0.0003", "off"), "learning_rate: .* not true or false"),
        ("default_settings: {max_steps: -1}\n" + CLEAN, r"values:\n  default_settings.max_steps"),
        ("# nothing\n", "has no settings"),
        ("#" * 2**21, "over 1 MB"),
        ("behaviors: " + "[" * 5000, "nested too deeply"),
        (CLEAN.replace("0.0003", "0,0003"), r"learning_rate: .* number \(it is '0,0003'\)"),
        (CLEAN.replace("0.0003", ".nan"), "learning_rate: .* finite"),
        (CLEAN.replace("500000", "5M"), "max_steps: .*'5M'"),
        (CLEAN.replace("ppo", "dqn"), "trainer_type: .*'ppo', 'poca' or 'sac'"),
        (CLEAN.replace("learning_", "learnig_"), "learnig_rate: .* Did you mean 'learning_rate'"),
        (CLEAN.replace("behaviors", "behaviours"), "Did you mean 'behaviors'"),
        (CLEAN.replace("learning_rate", "tau"), "hyperparameters.tau: There is no such key"),
        ("default:\n  trainer: ppo\n", "older format"),
        ("behaviors:\n  Walker:\n    trainer: ppo\n", "older format"),
        (CLEAN + "parameter_randomization:\n  mass: 1\n", "older format"),
        ("environment_parameters:\n  a: {curriculum: [{value: 1}, {value: 2}]}", "completion_crit"),
        (
            "environment_parameters:\n"
            "  a: {sampler_type: uniform, sampler_parameters: {min_value: 2}}",
            "min_value 2.0 is above max_value 1.0",
        ),
        (CLEAN + "    reward_signals: {gail: {}}\n", "gail.demo_path: It is missing"),
        (CLEAN + "    behavioral_cloning: {demo_path: .}\n", "demo_path: .* no .demo file"),
        (CLEAN + "    behavioral_cloning: {demo_path: config.yaml}\n", "demo_path: Cannot read"),
        (CLEAN + "    reward_signals: {rnd: {strength: 0}}\n", "no reward to learn from"),
        (CLEAN + "    init_path: old/Walker-500.pt\n", r"no checkpoint to start from"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_file_is_refused_with_its_cause_and_nothing_is_written(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        planned(text)
    assert not Path("results").exists()


def test_what_is_not_obeyed_is_reported_once():
    text = (
        "default_settings: {time_horizon: 64, trainer_type: poca}\n"
        "behaviors: {A: {max_steps: 1, max_steps: 2}, B: {time_horizon: 9}}\n"
        "checkpoint_settings: {force: true, resume: true}\n"
    )
    plan = planned(text)
    words = ["'max_steps' is repeated", "`force: true`", "`resume: true`"]
    assert all(word in note for word, note in zip(words, plan.support.notes, strict=True))
    assert plan.config.behaviors["A"].max_steps == 2


def test_ignore_unsupported_says_what_is_done_instead():
    text = CLEAN + "    max_step: 7\n"
    (note,) = planned(text, ignore_unsupported=True).support.notes
    assert re.fullmatch(r"behaviors.Walker.max_step: .*'max_steps'\? It is left out.", note)


def test_default_settings_are_merged_key_by_key_and_survive_being_stored():
    text = (
        "default_settings:\n"
        "  hyperparameters: {beta: 0.5, epsilon: 0.3}\n"
        "  network_settings: {memory: {memory_size: 8}}\n"
        "behaviors:\n"
        "  2048: {hyperparameters: {beta: 0.25}, network_settings: {memory: null}}\n"
        "  No: {hyperparameters: }\n"
        "  Empty:\n"
    )
    config = planned(text).config
    write_config(Path("stored.yaml"), config)
    assert read_config(Path("stored.yaml"))[0].model_dump() == config.model_dump()
    found = {
        name: (
            own.hyperparameters.beta,
            own.hyperparameters.epsilon,
            bool(own.network_settings.memory),
        )
        for name, own in config.behaviors.items()
    }
    assert found == {"2048": (0.25, 0.3, False), "No": (0.5, 0.3, True), "Empty": (0.5, 0.3, True)}


def test_samplers_and_flags():
    text = CLEAN + (
        "environment_parameters:\n"
        "  a: 1e-2\n"
        "  b: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2, seed: 5}}\n"
        "  c: {sampler_type: gaussian, sampler_parameters: {mean: 3, seed: -1}}\n"
        "  d:\n    sampler_type: multirangeuniform\n"
        "    sampler_parameters: {intervals: [[1, 2], [4, 6]]}\n"
        "  e: 1\n"
        "env_settings: {num_envs: 4, seed: 1, env_args: [--level, 3]}\n"
        "checkpoint_settings: {run_id: 7, results_dir: out}\n"
    )
    options = {"seed": 2, "parameters": {"e": 9.0}}
    plan = planned(text, steps=100, num_processes=2, player_options=options)
    config = plan.config
    assert [
        own.curriculum[0].value.as_parameter() for own in config.environment_parameters.values()
    ] == [
        *(0.01, UniformSampler(1, 2, 5), GaussianSampler(3, 1)),
        *(MultiRangeSampler([(1, 2), (4, 6)]), 9),
    ]
    assert (config.env_settings.num_envs, config.env_settings.seed) == (2, 2)
    assert config.env_settings.env_args == ["--level", "3"]
    assert (config.behaviors["Walker"].max_steps, plan.folder.path) == (100, Path("out/7"))


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("ACP100_sac", []),
        ("FeliGame_FPSAgent", []),
        ("Ikaovret_configuration", ["force: true"]),
        ("unity_example_3DBall_randomize", []),
        ("unity_example_WallJump_curriculum", []),
    ],
)
def test_published_files_are_accepted_however_they_are_saved(published, name, notes):
    text = (published / f"{name}.yaml").read_text("utf-8")
    plan = planned(text)
    assert all(word in note for word, note in zip(notes, plan.support.notes, strict=True))
    for data in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        assert planned(data).config == plan.config


def test_a_published_file_that_imitates_is_accepted_once_its_demo_is_there(published):
    text = (published / "Cuena_MarioBehaviour.yaml").read_bytes()
    with pytest.raises(ValueError, match=r"MarioBehaviour.reward_signals.gail.demo_path: There is"):
        planned(text)
    (demo := Path("Assets/Demonstrations/demoman_22.demo")).parent.mkdir(parents=True)
    shutil.copy(published.parent / "demos" / "v0_12_hallway.demo", demo)
    words = ["use_recurrent", "sequence_length", "memory_size", "last lesson"]
    assert all(word in note for word, note in zip(words, planned(text).support.notes, strict=True))


@pytest.mark.parametrize("given", ["demos/a.demo", "demos", "demos\\a.demo"])
def test_a_demo_path_is_stored_so_that_a_run_goes_on_from_any_folder(given):
    Path("demos").mkdir()
    shutil.copy(DEMO, "demos/a.demo")
    config = planned(CLEAN + f"    behavioral_cloning: {{demo_path: '{given}'}}\n").config
    stored = config.behaviors["Walker"].behavioral_cloning.demo_path
    assert Path(stored) == Path(given.replace("\\", "/")).absolute()


def test_signals_without_extrinsic_leave_the_games_reward_out_also_when_stored():
    signals = "{rnd: {gamma: 0.5, strength: 0.1}, curiosity: {gamma: 0.8, encoding_size: 16}}"
    config = planned(CLEAN + f"    reward_signals: {signals}\n").config
    write_config(Path("stored.yaml"), config)
    for each in (config, read_config(Path("stored.yaml"))[0]):
        signals = each.behaviors["Walker"].reward_signals
        assert signals.extrinsic.strength == 0
        assert [
            (own.gamma, own.learning_rate, own.network_settings.hidden_units)
            for own in signals.learned.values()
        ] == [(0.8, 3e-4, 16), (0.5, 1e-4, 128)]


def test_a_published_file_of_the_older_format_is_refused(published):
    with pytest.raises(ValueError, match="older format"):
        read_config(published / "hk1ll3r_trainer_config_11.yaml")


@pytest.mark.parametrize("word", ["010", "1.10", "2024-01-05", "12:30", "no"])
def test_names_and_arguments_stay_as_they_are_written(word):
    text = f"env_settings:\n  env_args:\n  - {word}\ncheckpoint_settings:\n  run_id: {word}\n"
    plan = planned(CLEAN + text)
    assert (plan.config.env_settings.env_args, plan.folder.path.name) == ([word], word)


def test_three_decimals_and_a_quoted_tab_stay_what_they_are():
    text = CLEAN + "    reward_signals: {extrinsic: {strength: 2.500}}\n"
    config = planned(text + "env_settings: {env_args: ['a\tb']}").config
    assert config.behaviors["Walker"].reward_signals.extrinsic.strength == 2.5
    assert config.env_settings.env_args == ["a\tb"]
