import pytest

for module in ("pydantic", "yaml", "tensorboard", "torch", "onnxruntime"):
    pytest.importorskip(module, reason="needs the train extra")

pytest.register_assert_rewrite("tests.train.runs")


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.cpu_count", lambda: 2)  # which the chosen settings depend on
