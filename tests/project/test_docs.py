"""The docs' Python runs, and so does the release's. Links resolve, and no option is left out."""

import ast
import importlib.util
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import unity_gym
from tools.release import VERSION, released_files
from unity_gym import UnityAsyncEnv, UnityGroupEnv, UnityParallelEnv, UnityVectorEnv, _options

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
API = ROOT / "docs" / "reference" / "api"
DOCS = sorted((ROOT / "docs").rglob("*.md"))
EXTRAS = {
    "mlagents_envs.environment": "unity_gym",  # after compat.install()
    "unity_gym.onnx": "onnxruntime",
    "unity_gym.sb3": "stable_baselines3",
    "unity_gym.torchrl": "torchrl",
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def python_in(text):
    return "\n".join(code for language, code in FENCED.findall(text) if language == "python")


def program_of(page):
    return python_in(text_of(page))


def programs():
    """Return the Python of each page, and of each page of the release whose Python differs."""
    names = {program_of(page): page.name for page in [README, *DOCS]}
    skips = []
    try:
        for path, content in released_files("README.md", "docs/*.md").items():
            text = content.decode().replace("\r\n", "\n")
            names.setdefault(python_in(text), f"{VERSION}-{Path(path).name}")
    except LookupError as error:
        skips.append(pytest.param("", id=VERSION, marks=pytest.mark.skip(reason=str(error))))
    return [pytest.param(program, id=name) for program, name in names.items() if program] + skips


def prose_of(page):
    return FENCED.sub("", text_of(page))


def packages_imported_by(program):
    for node in ast.walk(ast.parse(program)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield EXTRAS.get(node.module, node.module.partition(".")[0])


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


@pytest.mark.parametrize("program", programs())
@pytest.mark.slow
def test_the_python_blocks_run(program, tmp_path):
    for package in packages_imported_by(program):
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"needs {package}")
    script = tmp_path / "page.py"
    script.write_text(program, encoding="utf-8")
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@each([README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *DOCS])
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_every_page_is_in_the_manuals_overview_or_in_that_of_the_api():
    overviews = ROOT / "docs" / "index.md", API.with_suffix(".md")
    listed = {
        index.parent / path
        for index in overviews
        for path in re.findall(r"\]\(([^)#]+\.md)\)", text_of(index))
    }
    assert set(DOCS) - listed == {overviews[0]}


def test_the_api_reference_has_every_public_name_and_module():
    pages = "".join(map(text_of, API.glob("*.md")))
    shown = set(re.findall(r"^::: unity_gym\.(\w+)", pages, re.MULTILINE))
    modules = [module.name for module in pkgutil.iter_modules(unity_gym.__path__)]
    assert shown == {name for name in [*unity_gym.__all__, *modules] if not name.startswith("_")}


def test_every_option_has_a_row():
    names = set(_options.EnvKeywords.__annotations__)
    for kind in (UnityAsyncEnv, UnityGroupEnv, UnityParallelEnv, UnityVectorEnv):
        names |= inspect.signature(kind.__init__).parameters.keys() - {"self", "options"}
    rows = re.findall(
        r"^\| `(\w+)` \|", text_of(ROOT / "docs" / "reference" / "options.md"), re.MULTILINE
    )
    assert names - set(rows) == set()
