"""Every class shows its scene."""

from xml.etree import ElementTree

import pytest

from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, floats
from unity_gym import Simulation, UnityAECEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv

CLASSES = [Simulation, UnityEnv, UnityVectorEnv, UnityParallelEnv, UnityAECEnv]


def test_the_table_has_versions_agents_sensors_and_actions(scripted):
    sees = [
        png(noise(4, 6, 3), shape=(3, 4, 6), name="eye"),
        floats([[0, 0]] * 3, "buffer"),
        floats([0] * 6, "StackingSensor_size3_v", observation_type=1),
    ]
    red, blue = [asks(0, sees, key="Red?team=0"), asks(1, sees, key="Red?team=0")], asks(2, key="B")
    scripted([[*red, blue]], continuous=2, branches=(3, 2))
    options = {"behavior": "Red", "policies": {"B": print}, "sensors": [0, 2], "graphics": True}
    with UnityVectorEnv("builtin:scene", 2, expected_agents=2, **options) as env:
        assert repr(env).splitlines() == [
            "UnityVectorEnv on builtin:scene: protocol 1.5.0, package 4.0.0, 2 players",
            "Behavior    Agents      Actions                        Sensor                  Kind                      Shape  Type",  # noqa: E501
            "B           2 (policy)  2 continuous, branches [3, 2]  vector                  vector                    1      float32",  # noqa: E501
            "Red?team=0  4           2 continuous, branches [3, 2]  eye                     camera                    4×6×3  uint8",  # noqa: E501
            "                                                       buffer                  entities                  3×2    not decoded",  # noqa: E501
            "                                                       StackingSensor_size3_v  vector, stack of 3, goal  6      float32",  # noqa: E501
        ]
    assert repr(env).splitlines()[0].endswith("closed")


@pytest.mark.parametrize("kind", CLASSES)
def test_a_games_names_stay_text(scripted, kind):
    name = "<script>alert(1)</script>\x1b[2J\n&"
    scripted([[asks(0, [floats([0], "[b]:cat:")], key=name)]] * 4)
    env = kind("scene")
    assert "\x1b" not in repr(env)
    assert len(repr(env).splitlines()) == 3
    assert repr(env).splitlines()[2].startswith(r"<script>alert(1)</script>\x1b[2J\n&  1  ")
    assert "  [b]:cat:  " in repr(env)
    assert ElementTree.fromstring(env._repr_html_()).text == repr(env)


@pytest.mark.parametrize("kind", CLASSES)
def test_an_env_whose_constructor_failed_can_still_be_shown(kind):
    assert repr(kind.__new__(kind)) == f"<{kind.__name__}, not started>"
