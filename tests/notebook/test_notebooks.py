"""Every notebook runs, and is stored with small outputs that say nothing of a machine."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

pytestmark = pytest.mark.slow


@each_notebook
def test_it_runs(path, tmp_path):
    for word, module in (("stable_baselines3", "stable_baselines3"), ("OnnxPolicy", "onnxruntime")):
        if word in path.read_text(encoding="utf-8"):
            pytest.importorskip(module)
    notebook = NotebookClient(nbformat.read(path, 4)).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert any(
        "data:image/gif" in output.get("data", {}).get("text/html", "") for output in outputs
    )


@each_notebook
def test_it_is_stored_for_reading(path):
    text = path.read_text(encoding="utf-8")
    assert "data:image/gif" in text
    assert len(text) < 500_000
    assert not re.search(r"[ \"'(]/(tmp|home|root|work|Users)/|site-packages", text)
    assert text.count("builtin:") > text.count('BUILD = \\"builtin:') == 1
