"""Copy the descriptions of the shared options from the source to docs/reference/options.md.

The last column of each table holds links. It is written on the page, and is kept.
"""

import re
from pathlib import Path

from unity_gym._envs.option_help import OPTION_GROUPS, descriptions_of

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "options.md"


def with_current_tables(page: str) -> str:
    """Return the page with a new table under the heading of each group of options."""
    links = dict(re.findall(r"^\| `(\w+)` \|.*\|.*\| (.*) \|$", page, re.MULTILINE))
    for title, group in OPTION_GROUPS.items():
        rows = ["| Option | Default | Meaning | See |", "|---|---|---|---|"]
        for name, description in descriptions_of(group).items():
            meaning, default = description.removesuffix(".").split(". Default: ")
            rows.append(f"| `{name}` | {default} | {meaning} | {links.get(name, '')} |")
        before, heading, after = page.partition(f"\n## {title}\n\n")
        page = before + heading + "\n".join(rows) + after[after.index("\n\n") :]
    return page


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
