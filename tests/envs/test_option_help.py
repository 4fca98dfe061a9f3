"""`help()` and the options page show every option that `**options` takes."""

import pydoc
import re
import subprocess
import sys

import pytest

import unity_gym
from tools.write_options_page import PAGE, with_current_tables
from unity_gym._envs.option_help import OPTION_GROUPS, descriptions_of
from unity_gym._options import EnvKeywords, SimulationKeywords

ENVS = [
    "UnityEnv",
    "UnityVectorEnv",
    "UnityAsyncEnv",
    "UnityGroupEnv",
    "UnityParallelEnv",
    "UnityAECEnv",
]
OTHERS = ["tianshou.UnityTianshouEnv", "env", "parallel_env", "register"]


def options_in_help(target):
    text = pydoc.plain(pydoc.render_doc(target))
    text = re.split("Method resolution order|Methods defined here", text)[0]
    described = re.findall(r"^[ |]+(\w+): ", text, re.MULTILINE)
    return [name for name in described if name in EnvKeywords.__annotations__]


@pytest.mark.parametrize("name", ENVS + OTHERS)
def test_help_describes_each_option_once(name):
    assert options_in_help(pydoc.locate(f"unity_gym.{name}")) == list(EnvKeywords.__annotations__)


def test_help_of_a_simulation_leaves_out_the_options_that_it_refuses():
    assert options_in_help(unity_gym.Simulation) == list(SimulationKeywords.__annotations__)


def test_the_options_page_has_the_descriptions_of_the_source():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_current_tables(page), "Run: python -m tools.write_options_page"
    described = [name for group in OPTION_GROUPS.values() for name in descriptions_of(group)]
    assert described == list(EnvKeywords.__annotations__)


@pytest.mark.slow
def test_the_classes_load_where_python_removes_docstrings():
    program = "import unity_gym; print(unity_gym.UnityEnv.__doc__)"
    assert subprocess.check_output([sys.executable, "-OO", "-c", program]).strip() == b"None"
