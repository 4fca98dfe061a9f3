"""Every notebook runs twice in one kernel, and is stored with small and plain outputs."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
import pytest

from tests.notebook.kernel import Kernel, text_of

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
ONE_MORE_ENV = "import unity_gym; unity_gym.UnityEnv('builtin:balance').close()"

# What each notebook's text promises, as code for its kernel after the first run.
PRELUDE = """
from tests.notebook.widgets import buttons, status
*earlier, last = Out.values()
"""
PROMISES = {
    "01_tour": """
assert list(buttons(last)) == ["up", "down", "left", "right", "Reset"]
""",
    "02_training": """
assert sum(last.rewards) > 9 and scores["Balance?team=0"].mean > 8
assert run.history("Environment/Cumulative Reward")[0][-1] == 2 * STEPS
""",
    "03_teams_and_turns": """
panel = last
assert sum(earlier[-1].rewards) == 1 and trainer.elo["TicTacToe"] > 1210
for game_number in range(4):
    assert "You play TicTacToe_team0_0" in status(panel)
    assert not any(button.disabled for button in buttons(panel).values())  # you start
    buttons(panel)["middle center"].click()
    red, green, blue = game.last()[0]["camera"][24, 24]
    assert blue > 200 and red < 100  # the middle of a cross
    while "terminated" not in status(panel):
        next(button for button in buttons(panel).values() if not button.disabled).click()
    buttons(panel)["Reset"].click()
""",
    "04_demonstration_to_model": """
assert last.rewards == (0,) * 11 + (1,)
""",
    "05_your_own_loop": """
assert last.rewards == (0,) * 11 + (1,)
assert observation["alive"][0].tolist() == [False, True, True]
""",
}


def cells_of(path: Path, kind: str) -> list[Any]:
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


@pytest.fixture
def kernel(tmp_path: Path) -> Iterator[Kernel]:
    kernel = Kernel(tmp_path)
    yield kernel
    kernel.close()


@each_notebook
@pytest.mark.slow
def test_it_runs_twice_with_nothing_on_stderr(path: Path, kernel: Kernel) -> None:
    cells = [cell.source for cell in cells_of(path, "code")]
    for word, module in (("stable_baselines3", "stable_baselines3"), ("OnnxPolicy", "onnxruntime")):
        if word in "".join(cells):
            pytest.importorskip(module)
    kernel.run(f"import sys; sys.path.append({str(ROOT)!r})")
    at_start = kernel.stderr.read_text()

    def run_all(cells: list[str]) -> None:
        contents = [content for cell in cells for content in kernel.run(cell)]
        assert text_of(contents, "stderr") == ""
        pages = [content.get("data", {}).get("text/html", "") for content in contents]
        assert any("data:image/gif" in page for page in pages)

    # In a copy of the namespace, so that the check's variables keep no env alive.
    run_all([*cells, f"exec({PRELUDE + PROMISES[path.stem]!r}, dict(globals()))"])
    players = len(kernel.players())
    # The same cells again, with less training.
    run_all([re.sub(r"(?m)^STEPS = \S+", "STEPS = 1000", cell) for cell in cells])
    # An old model held its env until a later cell. The next env closes that one too.
    assert kernel.printed(ONE_MORE_ENV, "stderr") == ""
    assert kernel.stderr.read_text() == at_start
    assert len(kernel.players()) == players


@each_notebook
def test_it_is_stored_for_reading(path: Path) -> None:
    text = path.read_text(encoding="utf-8")
    assert "data:image/gif" in text
    assert len(text) < 500_000
    assert not re.search(r"[ \"'(]/(tmp|home|root|work|Users)/|site-packages", text)
    assert text.count("builtin:") > text.count('BUILD = \\"builtin:') == 1
    counts = [cell.execution_count for cell in cells_of(path, "code")]
    assert counts == list(range(1, len(counts) + 1))


@each_notebook
def test_its_links_lead_to_files(path: Path) -> None:
    prose = "\n".join(cell.source for cell in cells_of(path, "markdown"))
    assert [to for to in re.findall(r"\]\((.+?)\)", prose) if not (path.parent / to).exists()] == []
