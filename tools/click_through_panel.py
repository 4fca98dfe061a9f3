"""Click through the notebook panel in JupyterLab, and photograph every view in both themes.

    pip install ".[notebook]" jupyterlab playwright    # and have chromium on PATH
    python tools/click_through_panel.py FOLDER

It starts its own server on the loopback address, and writes light.png and dark.png to FOLDER.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

CELLS = [
    "import unity_gym\nfrom unity_gym.notebook import play, show, watch\n"
    "teams = unity_gym.UnityParallelEnv('builtin:teams', seed=0)\nteams",
    "observations, infos = teams.reset()\n"
    "show(teams, observations, infos[teams.agents[0]]['action_mask'])",
    "ball = unity_gym.UnityEnv('builtin:balance', seed=0)\nwatch(ball)",
    "play(teams)",
    "play(ball)",
    "game = unity_gym.UnityAECEnv('builtin:tictactoe', seed=0)\nplay(game)",
]
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@contextmanager
def jupyterlab(home):
    """Serve `home` with settings of its own, and yield the address of its notebook."""
    token = secrets.token_hex()
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")
    variables = {**os.environ, **dict.fromkeys(folders, str(home)), "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", "--port=0"]
    command += ["--allow-root", "--expose-app-in-browser", "--log-level=ERROR", *OFFLINE]
    server = subprocess.Popen(command, cwd=home, env=variables)
    try:
        while not list(home.glob("jpserver-*-open.html")):
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.2)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/views.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def click_through(page):
    """Play a little in each panel, and check what it then says."""
    teams, ball, game = (page.locator(".widget-vbox").nth(index) for index in range(3))

    def button(panel, label):
        return panel.get_by_role("button", name=label, exact=True)

    expect(button(game, "4")).to_be_enabled()
    expect(button(teams, "1").last).to_be_disabled()  # it starts at the left wall
    button(teams, "2").last.click()
    button(teams, "Step").click()
    expect(button(teams, "1").last).to_be_enabled()
    ball.locator(".noUi-base").first.click(position={"x": 20, "y": 1})
    button(ball, "Step").click()
    expect(ball).to_contain_text("step 1 · reward 0.1")
    button(game, "4").click()
    expect(button(game, "4")).to_be_disabled()
    button(game, "Reset").click()
    expect(game).to_contain_text("step 0")
    button(game, "4").click()
    expect(game).to_contain_text("step 1")


def main(folder):
    """Run the cells, click, and take the pictures."""
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = list(map(nbformat.v4.new_code_cell, CELLS))
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata=kernel), f"{home}/views.ipynb"
        )
        with jupyterlab(Path(home)) as address:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1250, "height": 2800})
            page.goto(address)
            expect(page.get_by_text("| Idle")).to_be_visible()
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            click_through(page)
            for theme in ("Light", "Dark"):
                name = f"JupyterLab {theme}"
                page.evaluate(
                    "theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", name
                )
                expect(page.locator("body")).to_have_attribute("data-jp-theme-name", name)
                expect(page.locator("#jupyterlab-splash")).to_have_count(0)
                page.locator(".jp-Cell").first.scroll_into_view_if_needed()
                page.locator(".jp-NotebookPanel").screenshot(path=folder / f"{theme.lower()}.png")
            browser.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
