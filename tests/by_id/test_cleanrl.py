"""CleanRL's PPO files, from its installed package, learn by an env id."""

import importlib.metadata
import json

import numpy as np

from tests.by_id.page import REACH_HALFWAY, block, run

COMMANDS = {line.split()[1]: line for line in block("CleanRL", "sh").splitlines()}
# The files log returns only under older Gymnasiums, so this prints those of their wrapper.
REPORT = """
import json
print(json.dumps([float(each) for each in envs.envs[0].get_wrapper_attr("return_queue")]))
"""


def returns_of(name, edits, folder, build):
    source = importlib.metadata.distribution("cleanrl").locate_file(f"cleanrl/{name}").read_text()
    for old, new in edits.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    (folder / name).write_text(source + REPORT)
    output = run(COMMANDS[name], folder, build)
    return json.loads(output.splitlines()[-1])


def test_continuous_actions_are_learned(real_player, tmp_path):
    edits = {"(obs, -10, 10))": "(obs, -10, 10), None)"}
    build = real_player("learn_reach_alone")
    returns = returns_of("ppo_continuous_action.py", edits, tmp_path, build)
    print(np.mean(returns[-30:]))
    assert np.mean(returns[-30:]) > REACH_HALFWAY


def test_discrete_actions_are_learned(real_player, tmp_path):
    edits = {
        "import gym\n": "import gymnasium as gym\n",
        "env.seed(seed)": "pass",
        "envs.reset()": "envs.reset(seed=args.seed)[0]",
        "done, info = envs.step(action.cpu().numpy())": (
            "ended, cut, info = envs.step(action.cpu().numpy()); done = ended | cut"
        ),
        "for item in info:": "for item in ():",
    }
    returns = returns_of("ppo.py", edits, tmp_path, real_player("learn_cue"))
    print(np.mean(returns[-10:]))
    assert np.mean(returns[-10:]) > (10 / 3 + 10) / 2
