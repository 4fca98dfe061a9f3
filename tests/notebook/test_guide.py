"""The examples of the guide to notebooks fit every built-in scene."""

from pathlib import Path
from typing import Any

import pytest

from tests.project.test_docs import ROOT, program_of
from unity_gym._builtin.scenes import SCENES


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES)
def test_the_examples_run(scene: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    before, after = program_of(ROOT / "docs" / "guides" / "notebooks.md").split("builtin:gridworld")
    names: dict[str, Any] = {}
    exec(f"{before}builtin:{scene}{after}", names)
    names["env"].close()
    assert names["episode"].rewards
