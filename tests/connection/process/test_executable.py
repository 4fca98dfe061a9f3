import shutil
import subprocess

import pytest

from unity_gym._connection.process.executable import find_executable
from unity_gym.errors import LaunchError

ELF, MACH_O, PE = b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\x00"
NAME = "My [v1.2] Game.app.exe 2"
LAYOUTS = {
    "linux": (
        ELF,
        [f"{NAME}.x86_64", "UnityPlayer.so", "libdecor-0.so.0", "UnityPlayer_s.debug"],
    ),
    "win32": (PE, [f"{NAME}.exe", "UnityCrashHandler64.exe", "UnityPlayer.dll"]),
    "darwin": (
        MACH_O,
        [f"{NAME}.app/Contents/MacOS/{name}" for name in ("Product", ".DS_Store", "plugin.dylib")],
    ),
}
ENDINGS = {"linux": ".x86_64", "win32": ".exe", "darwin": ".app"}
SYSTEMS = {"linux": "Linux", "win32": "Windows", "darwin": "macOS"}


def write(path, content=ELF, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)
    return path


def make_build(folder, platform, mode=0o755):
    magic, names = LAYOUTS[platform]
    executable, *_ = [write(folder / name, magic, mode) for name in names]
    return executable


def refusal(build, platform="linux"):
    with pytest.raises(LaunchError) as error:
        find_executable(build, platform)
    return str(error.value)


@pytest.mark.parametrize("platform", LAYOUTS)
def test_file_stem_and_folder_all_name_the_executable(tmp_path, platform):
    executable = make_build(tmp_path, platform)
    whole = tmp_path / (NAME + ENDINGS[platform])
    for spelling in (executable, whole, tmp_path / NAME, tmp_path, f"{tmp_path}/"):
        assert find_executable(spelling, platform) == executable


@pytest.mark.parametrize("platform", LAYOUTS)
def test_a_folder_with_a_build_for_each_system_gives_the_native_one(tmp_path, platform):
    executables = {each: make_build(tmp_path, each) for each in LAYOUTS}
    assert find_executable(tmp_path, platform) == executables[platform]
    assert find_executable(tmp_path / NAME, platform) == executables[platform]


@pytest.mark.parametrize("spelling", ["~/builds/Game", "builds/Game", "./builds", "builds/"])
def test_home_and_relative_paths_become_absolute(tmp_path, monkeypatch, spelling):
    executable = write(tmp_path / "builds" / "Game.x86_64")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert find_executable(spelling, "linux") == executable


def test_a_file_without_an_ending_is_known_by_its_data_folder(tmp_path):
    executable = write(tmp_path / "Game.v2")
    write(tmp_path / "uninstall")
    (tmp_path / "Game.v2_Data").mkdir()
    assert find_executable(tmp_path, "linux") == executable


def test_the_program_with_a_data_folder_beats_other_programs(tmp_path):
    executable = write(tmp_path / "Game.exe", PE)
    write(tmp_path / "Benchmark.exe", PE)
    (tmp_path / "Game_Data").mkdir()
    assert find_executable(tmp_path, "win32") == executable


def test_a_universal_linux_build_runs_as_64_bit(tmp_path):
    write(tmp_path / "Game.x86")
    executable = write(tmp_path / "Game.x86_64")
    assert find_executable(tmp_path, "linux") == executable
    assert find_executable(tmp_path / "Game", "linux") == executable


def test_a_bundle_with_several_programs_gives_its_namesake(tmp_path):
    write(tmp_path / "Game.app/Contents/MacOS/Assistant", MACH_O)
    executable = write(tmp_path / "Game.app/Contents/MacOS/Game", MACH_O)
    assert find_executable(tmp_path / "Game.app", "darwin") == executable


def test_an_empty_bundle_is_refused(tmp_path):
    (tmp_path / "Game.app").mkdir()
    assert "no program in" in refusal(tmp_path / "Game.app", "darwin")


def test_an_ambiguous_folder_lists_the_candidates(tmp_path):
    first, second = write(tmp_path / "A.x86_64"), write(tmp_path / "B.x86_64")
    assert refusal(tmp_path).endswith(f"Name one of them:\n  {first}\n  {second}")


def test_a_miss_lists_what_was_tried_and_the_builds_nearby(tmp_path):
    executable = write(tmp_path / "Game.x86_64")
    typo = tmp_path / "Gmae"
    assert refusal(typo).splitlines() == [
        "Found no build. Tried:",
        f"  {typo}",
        f"  {typo}.x86_64",
        f"  {typo}.x86",
        "Builds nearby:",
        f"  {executable}",
    ]


def test_a_forgotten_builtin_prefix_is_pointed_out(tmp_path):
    assert refusal(tmp_path / "balance").endswith("write builtin:balance")


def test_a_folder_without_a_build_runs_nothing_and_points_one_level_down(tmp_path):
    write(tmp_path / "deploy.sh", b"#!/bin/sh\n")
    executable = write(tmp_path / "unpacked" / "Game.x86_64")
    assert refusal(tmp_path).endswith(f"Builds nearby:\n  {executable}")


@pytest.mark.parametrize(
    ("build", "cause"),
    [("", "path is empty"), ("~no-such-user/Game", "Cannot read"), ("x" * 5000, "xxxx")],
    ids=["empty", "unknown user", "too long"],
)
def test_a_senseless_path_is_a_launch_error(build, cause):
    assert cause in refusal(build)


def test_the_suggested_chmod_line_repairs_the_build(tmp_path):
    executable = write(tmp_path / "Ann's $game [1].x86_64", mode=0o644)
    subprocess.run(refusal(executable).splitlines()[-1], shell=True, check=True)
    assert find_executable(executable, "linux") == executable


def test_windows_needs_no_execute_bit(tmp_path):
    executable = make_build(tmp_path, "win32", mode=0o644)
    assert find_executable(tmp_path, "win32") == executable


@pytest.mark.parametrize(
    ("made_for", "platform"), [(a, b) for a in LAYOUTS for b in LAYOUTS if a != b]
)
def test_a_build_for_another_system_says_so(tmp_path, made_for, platform):
    executable = make_build(tmp_path, made_for, mode=0o644)
    expected = f"is a build for {SYSTEMS[made_for]}, and this is {SYSTEMS[platform]}"
    for spelling in (executable, tmp_path / NAME, tmp_path):
        assert expected in refusal(spelling, platform)


def test_a_server_build_for_macos_is_found_in_its_folder(tmp_path):
    executable = write(tmp_path / "Game", MACH_O)
    write(tmp_path / "UnityPlayer.dylib", MACH_O)
    write(tmp_path / "notes.txt", b"notes")
    (tmp_path / "Data").mkdir()
    assert find_executable(tmp_path, "darwin") == executable


@pytest.mark.parametrize(
    ("kernel", "is_wsl"), [("5.15.1-microsoft-standard", True), ("6.1", False)]
)
def test_an_exe_under_wsl_is_told_of_python_for_windows(tmp_path, monkeypatch, kernel, is_wsl):
    monkeypatch.setattr("platform.release", lambda: kernel)
    assert ("Use Python for Windows" in refusal(make_build(tmp_path, "win32"))) == is_wsl


@pytest.mark.parametrize("platform", LAYOUTS)
@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_told_to_be_unpacked(tmp_path, platform, kind):
    make_build(tmp_path / "build", platform)
    archive = shutil.make_archive(tmp_path / "Game", kind, tmp_path / "build")
    assert refusal(archive, platform) == (
        f"{archive} is an archive. Unpack it, and give the folder that it holds."
    )


def test_a_zip_that_was_meant_is_pointed_out(tmp_path):
    archive = write(tmp_path / "Game.zip", b"PK\x03\x04")
    for spelling in (tmp_path, tmp_path / "Game"):
        assert refusal(spelling).endswith(f"unpack first:\n  {archive}")
