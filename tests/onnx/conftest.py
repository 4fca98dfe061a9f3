import json

import pytest

from tests.conftest import folder_from


@pytest.fixture(scope="session")
def unity_models():
    """The folder of models that Unity's trainer wrote."""
    return folder_from("UNITY_GYM_SHARED_FILES", "the files that Unity wrote") / "onnx"


@pytest.fixture(scope="session")
def signatures(unity_models):
    return json.loads((unity_models / "signatures.json").read_text(encoding="utf-8"))
