"""A page about one or more runs. It is one file, with no script, and loads nothing."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from os.path import commonpath

from unity_gym._reporting import one_line
from unity_gym._results.charts import line_chart, line_style
from unity_gym._results.run_record import Curve, RunRecord
from unity_gym._results.tags import ELO_TAG, GROUP_RETURN_TAG, RETURN_TAG, TRAINING_TAG

_MOST_CHARTS = 240  # of about 5 kB each, for one run
_GAME = "The game's statistics"
_SECTIONS = {  # by how a tag starts
    "Results": ("Environment/", "Self-play/"),
    _GAME: (),
    "The trainer": ("Policy/", "Losses/", "Performance/"),
}
_FIRST_TAGS = (RETURN_TAG, ELO_TAG, GROUP_RETURN_TAG)
_STYLE = """
.unity-gym-run { overflow-wrap: anywhere }
.unity-gym-run .charts { display: grid; gap: 1rem 1.5rem;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 19rem), 1fr)) }
.unity-gym-run figure { margin: 0; align-self: end }
.unity-gym-run figcaption { font-size: .9em; font-weight: 600 }
.unity-gym-run dl { display: grid; grid-template-columns: auto 1fr; gap: .1rem 1rem }
.unity-gym-run dt { float: none; width: auto; opacity: .75; overflow-wrap: normal }
.unity-gym-run dd { float: none; width: auto; margin: 0 }
.unity-gym-run .finding { border-left: 4px solid #e08a00; padding-left: .75rem }
.unity-gym-run pre { overflow-x: auto }
"""
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: auto; padding: 1rem }}
{style}</style></head><body class="unity-gym-run"><h1>Training report</h1>
{body}
</body></html>
"""


def report_page(runs: Sequence[RunRecord]) -> bytes:
    """Return the page. The curves of several runs lie over one another."""
    names = _names(runs)
    parts = [_overview(*each) for each in zip(runs, names, range(len(runs)), strict=True)]
    parts += _charts(runs, _SECTIONS)
    parts.append("<h2>Settings</h2>")
    for run, name in zip(runs, names, strict=True):
        parts.append(
            f"<details><summary>{_text(name)}</summary><pre>{escape(run.settings)}</pre></details>"
        )
    page = _PAGE.format(title=_text(", ".join(names)), style=_STYLE, body="\n".join(parts))
    return page.encode(errors="replace")


def notebook_html(run: RunRecord) -> str:
    """Return the run's overview and main curves, as a part of another page."""
    parts = [_overview(run, run.folder.path.name, 0), *_charts([run], ["Results"])]
    return f'<div class="unity-gym-run"><style>{_STYLE}</style>{"".join(parts)}</div>'


def _overview(run: RunRecord, name: str, index: int) -> str:
    folder, seed = run.folder, run.seed
    facts = [("State", "Complete" if run.is_complete else "Not finished")]
    facts.append(("Seed", "Not stored" if seed is None else str(seed)))
    for behavior, own in folder.behaviors.items():
        best = own["best"]
        model = folder.model(behavior, best=bool(best))
        facts.append(("Behavior", f"{behavior}, with {own['steps']:,} steps"))
        if model.exists():
            about = f"{model.stat().st_size / 1000:,.0f} kB"
            if best:
                about += f", from step {best['steps']:,}, with a score of {best['score'][-1]:.4g}"
            place = model.relative_to(folder.path).as_posix()
            facts.append(("Best model" if best else "Model", f"{place} ({about})"))
    for parameter, number in folder.outcome.get("lessons", {}).items():
        facts.append(("Lesson", f"Number {number} of {parameter}"))
    findings = folder.outcome.get("findings")
    if findings == []:
        facts.append(("Findings", "None"))
    line = f'<path d="M0 6H28" stroke-width="4" {line_style(index)}/>'
    key = f'<svg width="28" height="12">{line}</svg>'
    rows = "".join(f"<dt>{term}</dt><dd>{_text(fact)}</dd>" for term, fact in facts)
    problems = "".join(
        f'<p class="finding"><b>{_text(each["problem"])}</b><br>{_text(each["advice"])}</p>'
        for each in findings or ()
    )
    return f"<h2>{key} {_text(name)}</h2><dl>{rows}</dl>{problems}"


def _charts(runs: Sequence[RunRecord], sections: Iterable[str]) -> Iterator[str]:
    behaviors = dict.fromkeys(name for run in runs for name in run.folder.behaviors)
    for behavior in behaviors:
        by_tag: dict[str, dict[int, Curve]] = {}
        for index, run in enumerate(runs):
            for tag, curve in run.curves(behavior).items():
                by_tag.setdefault(tag, {})[index] = curve
        by_tag.pop(TRAINING_TAG, None)
        first = [tag for tag in _FIRST_TAGS if tag in by_tag]
        order = first + sorted(by_tag.keys() - first)
        room = max(1, _MOST_CHARTS // len(behaviors) // len(_SECTIONS))
        for section in sections:
            if tags := [tag for tag in order if _section_of(tag) == section]:
                charts = "".join(line_chart(one_line(tag), by_tag[tag]) for tag in tags[:room])
                yield f"<h2>{_text(behavior)}: {section.lower()}</h2>"
                yield f'<div class="charts">{charts}</div>'
                if tags[room:]:
                    yield f"<p>{len(tags) - room:,} more are in progress.csv.</p>"


def _section_of(tag: str) -> str:
    return next((name for name, starts in _SECTIONS.items() if tag.startswith(starts)), _GAME)


def _names(runs: Sequence[RunRecord]) -> list[str]:
    """Return as much of each folder's path as tells it from the others."""
    paths = [run.folder.path.absolute() for run in runs]
    if len({path.anchor for path in paths}) > 1:
        return list(map(str, paths))
    return [path.relative_to(commonpath([x.parent for x in paths])).as_posix() for path in paths]


def _text(text: str) -> str:
    return escape(one_line(text))
