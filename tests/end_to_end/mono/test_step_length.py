"""The usual step stays short, for its reader as much as for the clock."""

import statistics
import sys

import pytest

import unity_gym
from unity_gym import UnityVectorEnv

MOST_CALLS = 90  # of functions in the package's files
PACKAGE = unity_gym.__path__[0]


def our_calls_in(function, *arguments):
    calls = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            calls.append(frame.f_code)

    sys.setprofile(note)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("scene", ["--agents 1 --obs 8", "--agents 12 --obs 8 --branches 3,3"])
def test_the_usual_step_makes_few_calls(real_player, scene):
    with UnityVectorEnv(real_player("live"), args=scene.split(), graphics=False, seed=0) as env:
        env.reset()
        actions = env.action_space.sample()
        usual = statistics.median(our_calls_in(env.step, actions) for _ in range(101))
    assert 0 < usual <= MOST_CALLS
