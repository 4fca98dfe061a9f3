"""A MkDocs hook that puts the files which the pages link to outside `docs/` into the site.

The pages use plain relative links, which work on a Git host. In the site, each linked example,
notebook, README or folder becomes a page under `repository/`, and the link leads there.
"""

import json
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from pymdownx.slugs import slugify

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
FOLDER = "repository"
CODE_OR_LINK = re.compile(
    r"^ *(?P<fence>`{3,}).*?^ *(?P=fence)$|\]\((?!\w+:)(?P<path>[^)\s#]+)(?P<anchor>#[^)\s]*)?\)",
    re.MULTILINE | re.DOTALL,
)

_sources: dict[str, Path] = {}  # the file in the repository that each page is made from


def on_config(config: MkDocsConfig) -> None:
    """Give headings the anchors that a Git host gives them."""
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add a page for each linked file. A missing file gets none, so MkDocs reports the link."""
    _sources.clear()
    pages = list(files.documentation_pages())
    _sources.update({page.src_uri: DOCS / page.src_uri for page in pages})
    for page in pages:  # the list grows, because a new page may have links too
        for link in CODE_OR_LINK.finditer(page.content_string):
            target = _target(link, _sources[page.src_uri])
            if target and target.exists() and (uri := _uri(target)) not in files.src_uris:
                new = File.generated(
                    config, uri, content=_markdown(target), inclusion=InclusionLevel.NOT_IN_NAV
                )
                files.append(new)
                pages.append(new)
                _sources[uri] = target


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point each link at its target's place in the site."""
    here = Path(page.file.src_uri)
    source = _sources[page.file.src_uri]
    if source.is_relative_to(ROOT / "tests"):
        page.meta["search"] = {"exclude": True}

    def moved(link: re.Match[str]) -> str:
        if not (target := _target(link, source)):
            return link[0]
        path = Path(os.path.relpath(_uri(target), here.parent)).as_posix()
        return f"]({path}{link['anchor'] or ''})"

    return CODE_OR_LINK.sub(moved, markdown)


def _target(link: re.Match[str], source: Path) -> Path | None:
    return (source.parent / link["path"]).resolve() if link["path"] else None


def _uri(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = path.relative_to(ROOT).as_posix().removesuffix(".md")
    return f"{FOLDER}/{name.replace('.', '_')}.md"  # MkDocs skips names that start with a dot


def _markdown(path: Path) -> str:
    name = path.relative_to(ROOT).as_posix()
    if path.is_dir():
        children = sorted(file.name for file in path.iterdir() if file.is_file())
        return f"# {name}\n\n" + "".join(f"- [`{file}`]({path.name}/{file})\n" for file in children)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text
    if path.suffix == ".ipynb":
        title, _, rest = _cells(text).partition("\n")
        return f"{title}\n\n*To run this notebook, open `{name}` in Jupyter.*\n{rest}"
    return f"# {name}\n\n{_fenced(text, path.suffix.lstrip('.') or 'text')}"


def _cells(notebook: str) -> str:
    cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(notebook)["cells"]]
    return "\n\n".join(_fenced(text, "python") if kind == "code" else text for kind, text in cells)


def _fenced(code: str, language: str) -> str:
    return f"````{language}\n{code.rstrip()}\n````"
