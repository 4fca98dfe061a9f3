"""Config files, and a form in which our settings can be compared with those of Unity's loader.

`tools/compare_configs.py` records a digest of Unity's settings for each file. A digest, since the
files of others stay outside this repository.
"""

import hashlib
import json
from pathlib import Path

from unity_gym._train.config.config_file import read_config

DIGESTS = Path(__file__).with_name("unitys_digests.json")
OUR_FILES = {
    "nothing_given": "behaviors: {A: {}}",
    "each_trainer": """
behaviors:
  A: {trainer_type: ppo, hyperparameters: {learning_rate_schedule: constant}}
  B: {trainer_type: poca, hyperparameters: {learning_rate: 1e-3, beta_schedule: constant}}
  C: {trainer_type: sac, hyperparameters: {steps_per_update: 8}, max_steps: 5.0e5}
""",
    "curiosity_keeps_extrinsic": """
default_settings: {max_steps: 9}
behaviors:
  A: {reward_signals: {curiosity: {encoding_size: 8}}}
""",
    "curiosity_alone": "behaviors: {A: {reward_signals: {curiosity: {}, rnd: {}}}}",
    "extrinsic_comes_back": """
default_settings: {reward_signals: {rnd: {encoding_size: 8}}}
behaviors:
  A: {reward_signals: {extrinsic: {gamma: 0.5}, rnd: {encoding_size: 16}}}
  B: {}
""",
    "what_follows_other_keys_comes_from_the_defaults": """
default_settings: {self_play: {save_steps: 10}, even_checkpoints: true, max_steps: 100}
behaviors:
  A:
    hyperparameters: {learning_rate_schedule: constant}
    self_play: {save_steps: 7}
    max_steps: 50
  B: {even_checkpoints: false}
""",
    "sac_defaults": """
default_settings: {trainer_type: sac, hyperparameters: {steps_per_update: 4}}
behaviors:
  A: {hyperparameters: {steps_per_update: 2}, self_play: {save_steps: 3}}
""",
    "null_switches_off": """
default_settings:
  network_settings: {memory: {memory_size: 8}, normalize: true}
  behavioral_cloning: {demo_path: a.demo, num_epoch: 2}
  self_play: {}
  init_path: a.pt
behaviors:
  A: {network_settings: {memory: null, normalize: }, self_play: null, init_path: null}
  B: {network_settings: {memory: {sequence_length: 4}}, behavioral_cloning: {num_epoch: null}}
""",
    "skipped_keys": """
behaviors:
  A:
    framework: pytorch
    network_settings: {conditioning_type: none, use_recurrent: true, memory: {size: 4}}
    self_play: {windows: 3}
    behavioral_cloning: {demo_path: a.demo, step: 5}
    reward_signals: {gail: {demo_path: a.demo, network_settings: {units: 4, num_layers: 0}}}
torch_settings: {devise: cpu}
""",
    "zeros": """
behaviors:
  A: {keep_checkpoints: 0, max_steps: 0}
  B: {keep_checkpoints: -1, network_settings: {deterministic: true}}
""",
    "parameters": """
environment_parameters:
  number: 2
  switch: true
  sampler: {sampler_type: multirangeuniform, sampler_parameters: {}, remark: skipped}
  lessons:
    curriculum:
    - {name: a, value: 1, completion_criteria: {behavior: A, treshold: 3}}
    - {name: b, value: {sampler_type: gaussian, sampler_parameters: {seed: 3}}}
""",
}


def published_files(folder):
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*.yaml"))}


def our_settings(path):
    settings = read_config(path)[0].model_dump(mode="json")
    checkpoints = settings["checkpoint_settings"]
    checkpoints["run_id"] = checkpoints["run_id"] or "ppo"  # ours depends on the command line
    for own in filter(None, [settings["default_settings"], *settings["behaviors"].values()]):
        del own["framework"]
        if own["trainer_type"] == "poca":
            del own["hyperparameters"]["shared_critic"]
    return comparable(settings)


def comparable(settings):
    """Return each value by its path. One that is None counts as left out."""
    values = dict(_leaves(settings, ""))
    # We write a left out `extrinsic` as one without strength.
    unused = tuple(
        path.removesuffix("strength")
        for path, value in values.items()
        if path.endswith(".extrinsic.strength") and not value
    )
    return {path: value for path, value in values.items() if not path.startswith(unused)}


def digest(values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _leaves(value, path):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(part, f"{path}.{key}")
    elif value is not None:
        yield path, value if isinstance(value, str) else float(value)
