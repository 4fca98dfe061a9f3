"""`unity-gym check` on a build that does not start here."""

import shutil
import struct
import sys
import zipfile

import pytest

from tests.cli.commands import invoke, reported
from tests.connection.process.test_executable import write

ELF = b"\x7fELF".ljust(18, b"\0") + struct.pack("<H", 0xB7)
PE = b"MZ".ljust(60, b"\0") + struct.pack("<I4sH", 64, b"PE", 0x8664)
MACH_O = b"\xcf\xfa\xed\xfe" + struct.pack("<I", 0x0100000C)
IL2CPP = b"\xaf\x1b\xb1\xfa"
METADATA = "il2cpp_data/Metadata/global-metadata.dat"
LAYOUTS = {
    "Linux": ({"Game.x86_64": ELF}, "Game_Data", ["ARM64"]),
    "Windows": ({"Game.exe": PE}, "Game_Data", ["x86-64"]),
    "macOS": ({"G.app/Contents/MacOS/Game": MACH_O}, "G.app/Contents/Resources/Data", ["ARM64"]),
    "macOS server": ({"Game": MACH_O, "UnityPlayer.dylib": MACH_O}, "Data", ["ARM64"]),
}
SCRIPTS = {
    "a package": ({"Managed/Unity.ML-Agents.dll": b"\0Unity.MLAgents\0"}, "Mono", True),
    "release 0.3": ({"Managed/Assembly-CSharp.dll": b"\0ExternalCommunicator\0"}, "Mono", True),
    "a plain game": ({"Managed/Assembly-CSharp.dll": b"\0NavMeshAgent\0"}, "Mono", False),
    "an empty file": ({"Managed/Assembly-CSharp.dll": b""}, "Mono", None),
    "IL2CPP": ({METADATA: IL2CPP + b"Unity.MLAgents"}, "IL2CPP", True),
    "plain IL2CPP": ({METADATA: IL2CPP + b"UnityEngine"}, "IL2CPP", False),
    "encrypted IL2CPP": ({METADATA: b"scrambled"}, "IL2CPP", None),
    "no code": ({}, None, None),
}


def make_build(folder, layout, scripts):
    programs, data, _ = LAYOUTS[layout]
    assets = {"globalgamemanagers": bytes(48) + b"2022.3.4f1\0", **SCRIPTS[scripts][0]}
    for name, content in {**programs, **{f"{data}/{n}": c for n, c in assets.items()}}.items():
        write(folder / name, content, mode=0o644)
    return folder


@pytest.mark.parametrize("scripts", SCRIPTS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_files_tell_what_a_build_is(tmp_path, layout, scripts):
    code, data = reported("check", make_build(tmp_path, layout, scripts))
    assert (code, data["error"]["type"]) == (1, "LaunchError")
    assert data["files"] == {
        "platform": layout.split()[0],
        "processors": LAYOUTS[layout][2],
        "unity_version": "2022.3.4f1",
        "scripting_backend": SCRIPTS[scripts][1],
        "has_ml_agents": SCRIPTS[scripts][2],
    }


def test_a_game_without_ml_agents_is_told_so_in_words(tmp_path):
    result = invoke("check", make_build(tmp_path, "Windows", "a plain game") / "Game")
    assert result.stdout.splitlines()[1:] == [
        "  Platform: Windows (x86-64)",
        "  Unity: 2022.3.4f1",
        "  Scripting backend: Mono",
        "  ML-Agents: no, so it can never connect. Add the package to the Unity project, and build "
        "again.",
    ]


def test_a_zip_is_told_to_be_unpacked(tmp_path):
    build = make_build(tmp_path / "build", "Linux", "a package")
    code, data = reported("check", shutil.make_archive(tmp_path / "Game", "zip", build))
    assert (code, list(data)) == (1, ["error"])
    assert "Unpack it" in data["error"]["message"]


@pytest.mark.skipif(sys.platform == "darwin", reason="it would start there")
def test_a_real_build_for_macos(real_player, tmp_path):
    (wheel,) = (real_player("empty").parents[1] / "cache").glob("*-0.8.1-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        small = [file for file in archive.infolist() if file.file_size < 5_000_000]
        archive.extractall(tmp_path, small)
    (app,) = tmp_path.rglob("*.app")
    code, data = reported("check", app)
    assert (code, "is a build for macOS" in data["error"]["message"]) == (1, True)
    assert data["files"] == {
        "platform": "macOS",
        "processors": ["x86-64", "ARM64"],
        "unity_version": "6000.0.30f1",
        "scripting_backend": "Mono",
        "has_ml_agents": True,
    }
    for assembly in app.rglob("*.dll"):
        if assembly.name.startswith(("Unity.ML-Agents", "Assembly-CSharp")):
            assembly.unlink()
    assert reported("check", app)[1]["files"]["has_ml_agents"] is False
