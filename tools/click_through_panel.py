"""Click through the notebook panel in JupyterLab, and photograph every view.

    pip install ".[notebook]" jupyterlab playwright    # and have chromium on PATH
    python tools/click_through_panel.py FOLDER

It starts its own server on the loopback address, and writes a picture to FOLDER for each theme
and window width, such as dark-390.png.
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
    "play(teams, labels=['stay', 'up', 'down', 'wait', 'left', 'right'])",
    "play(ball, labels=['tilt the plate along x', 'along y'])",
    "game = unity_gym.UnityAECEnv('builtin:tictactoe', scene_reset='always', seed=0)\n"
    "cells = [f'{y} {x}' for y in ('top', 'middle', 'bottom') for x in ('left', 'center', 'right')]"
    "\nplay(game, labels=cells)",
]
WIDTHS = (1250, 390)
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

    center = button(game, "middle center")
    expect(center).to_be_enabled()
    expect(button(teams, "left")).to_be_disabled()  # it starts at the left wall
    button(teams, "right").click()
    button(teams, "Step").click()
    expect(button(teams, "left")).to_be_enabled()
    expect(button(teams, "Step")).to_be_focused()
    ball.locator(".noUi-base").first.click(position={"x": 20, "y": 1})
    button(ball, "Step").click()
    expect(ball).to_contain_text("step 1 · reward 0.1")
    center.click()
    expect(center).to_be_disabled()
    expect(game.locator("button:focus")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(game).to_contain_text("step 2")
    button(game, "Reset").click()
    expect(game).to_contain_text("step 0")
    center.click()
    expect(game).to_contain_text("step 1")


def photograph(page, folder):
    """Take a picture of the whole notebook in each theme and width."""
    page.evaluate("jupyterapp.shell.collapseLeft()")
    for theme in ("Light", "Dark"):
        name = f"JupyterLab {theme}"
        page.evaluate(
            "theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", name
        )
        expect(page.locator("body")).to_have_attribute("data-jp-theme-name", name)
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": page.viewport_size["height"]})
            page.locator(".jp-Cell").first.scroll_into_view_if_needed()
            for picture in page.locator(".jp-OutputArea img").all():  # its text can still be read
                assert picture.evaluate("image => image.width / image.naturalWidth") > 0.69
            path = folder / f"{theme.lower()}-{width}.png"
            page.locator(".jp-NotebookPanel").screenshot(path=path)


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
            page = browser.new_page(viewport={"width": WIDTHS[0], "height": 3000})
            page.goto(address)
            expect(page.get_by_text("| Idle")).to_be_visible()
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            click_through(page)
            photograph(page, folder)
            browser.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
