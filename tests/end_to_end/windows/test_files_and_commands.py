"""The command line through a pipe, and `.demo` files, under a path with spaces and accents."""

import json
import os
import subprocess
import sys

import numpy as np

from tests.end_to_end.windows.builds import BALANCE, write_build
from tests.scripted import asks, ends
from unity_gym import UnityEnv, demos


def command(*words, encoding):
    return subprocess.run(
        [sys.executable, "-m", "unity_gym", *map(str, words)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding=encoding,
        env={**os.environ, "PYTHONIOENCODING": encoding},
    )


def test_run_saves_a_gif(tmp_path):
    gif = tmp_path / "mes vidéos" / "été.gif"
    gif.parent.mkdir()
    done = command("run", "builtin:gridworld", "--episodes", 2, "--gif", gif, encoding="cp1252")
    assert done.returncode == 0, done.stderr
    assert "GridWorld?team=0" in done.stdout
    assert gif.read_bytes().startswith(b"GIF89a")


def test_inspect_prints_a_line_with_the_builds_own_path(tmp_path):
    program = write_build(tmp_path / "Mes jeux", "Jeu é 猫", BALANCE)
    done = command("inspect", program, "--ticks", 5, encoding="cp1251")
    assert done.returncode == 0, done.stderr
    assert f"unity_gym.UnityEnv({str(program)!a})" in done.stdout


def test_check_reads_a_build_for_another_system(tmp_path):
    system, name, magic = (
        ("Linux", "Jeu.x86_64", b"\x7fELF") if os.name == "nt" else ("Windows", "Jeu.exe", b"MZ")
    )
    (tmp_path / name).write_bytes(magic)
    (tmp_path / "Jeu_Data" / "Managed").mkdir(parents=True)
    (tmp_path / "Jeu_Data" / "Managed" / "Unity.ML-Agents.dll").write_bytes(b"Unity.MLAgents")
    done = command("check", tmp_path, "--json", encoding="cp1252")
    files = json.loads(done.stdout)["files"]
    assert (done.returncode, files["platform"], files["has_ml_agents"]) == (1, system, True)


def test_a_demo_is_recorded_read_and_written_over(scripted, tmp_path):
    # 10 and 26 are the bytes that a file in text mode would change.
    seen = np.frombuffer(b"\n\x1a\r\n", "<f4").item()
    scripted([[asks(1, seen)], [asks(1, 1, reward=1)], [ends(1, 2, reward=2), asks(1, 3)]])
    path = tmp_path / "mes démos" / "été 猫.demo"
    with demos.Recorder(UnityEnv("game"), path) as env:
        env.reset()
        env.step([0.25])
        env.step([0.5])
    demos.write(path, demos.read(path))
    (episode,) = demos.read(path.parent).episodes
    assert episode.observations.ravel().tolist() == [seen, 1, 2]
    assert episode.actions.ravel().tolist() == [0.25, 0.5]
    assert episode.rewards.tolist() == [1, 2]
    assert list(path.parent.iterdir()) == [path]
