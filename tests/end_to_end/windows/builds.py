"""Builds whose program is Python code: a real `.exe` on Windows, and a script elsewhere."""

import io
import sys
import zipfile
from importlib.resources import files

from tests.connection.process.fakes import write_script

BALANCE = """
import runpy
sys.argv.insert(1, "balance")
runpy.run_module("unity_gym._builtin", run_name="__main__")
"""
_START = """
import os, subprocess, sys, time
log = open(sys.argv[sys.argv.index("-logFile") + 1], "w", encoding="utf-8", buffering=1)
"""


def write_build(folder, name, code):
    """Write a build whose `code` has its log open as `log`, and return the program's path."""
    (folder / f"{name}_Data").mkdir(parents=True)
    if sys.platform != "win32":
        (folder / "main.py").write_text(_START + code, encoding="utf-8")
        run = f'exec "{sys.executable}" "${{0%/*}}/main.py" "$@"'
        return write_script(folder / f"{name}.x86_64", run)
    # As pip makes commands: a launcher, the interpreter's path, and the code as a zip.
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as contents:
        contents.writestr("__main__.py", _START + code)
    launcher = (files("distlib") / "t64.exe").read_bytes()
    program = folder / f"{name}.exe"
    program.write_bytes(launcher + f'#!"{sys.executable}"\n'.encode() + archive.getvalue())
    (folder / "UnityCrashHandler64.exe").write_bytes(launcher)
    return program
