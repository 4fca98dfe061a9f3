"""The truth as the ticks that `UnityAsyncEnv` should show, and the comparison with those it did."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from tests.end_to_end.mono.journal import in_brief, same_observation
from tests.end_to_end.mono.truth import Action


@dataclass
class Row:
    """A decision or an episode end. `slot` and `group` are the env's numbers, or else Unity's."""

    behavior: str
    team: int
    ending: str | None
    observation: tuple
    mask: tuple
    reward: float
    group_reward: float
    starts: bool
    slot: int
    group: int
    action: Action | None = None


@dataclass
class Run:
    """What one player showed from a launch or a reset of its scene until the next."""

    launch: int
    ticks: list = field(default_factory=list)  # each is a list of rows
    cut_in_flight: bool = False  # it was cut between a `send` and the `recv` that would answer it
    killed: bool = False


def in_order(rows):
    """Ends before decisions, and then by behavior. Within a behavior, Unity's order is kept."""
    return sorted(rows, key=lambda row: (not row.ending, row.behavior, row.team))


def true_runs(truth):
    """Return a list of ticks for each reset of the scene. Start-up is the first."""
    rows = {}
    for episodes in truth.episodes().values():
        for reports in (episode.reports for episode in episodes):
            if not reports[0].ending:  # or no action led to this end
                rows |= {key_of(report): row_of(report, report is reports[0]) for report in reports}
    ticks = defaultdict(list)
    for (resets, _), reports in groupby(truth.reports, lambda r: (r.resets, r.exchange)):
        if tick := [rows.pop(key) for key in map(key_of, reports) if key in rows]:
            ticks[resets].append(in_order(tick))
    return [ticks[resets] for resets in range(1, len(truth.events("environment_reset")) + 1)]


def key_of(report):
    return report.exchange, report.id, report.behavior, report.ending


def row_of(report, starts):
    behavior, team = report.behavior.split("?team=")
    return Row(
        behavior,
        int(team),
        report.ending,
        report.observation,
        report.mask,
        0 if starts else report.reward + report.group_reward,
        0 if starts else report.group_reward,
        starts,
        report.id,
        report.group,
        report.action,
    )


def assert_same_runs(shown, true):
    """One launch showed its runs tick for tick. Only a tick in flight may be missing from each."""
    assert len(shown) == len(true), f"{len(shown)} runs, not {len(true)}"
    groups = {(0, 0)}
    for number, (run, true_ticks) in enumerate(zip(shown, true, strict=True)):
        missing = len(true_ticks) - len(run.ticks)
        assert 0 <= missing <= run.cut_in_flight, f"run {number}: {missing} ticks were not shown"
        ids = {}  # of each open episode, by slot
        for index, (tick, true_tick) in enumerate(zip(run.ticks, true_ticks, strict=False)):
            where = f"run {number}, tick {index}"
            assert len(tick) == len(true_tick), f"{where}: {len(tick)} rows, not {len(true_tick)}"
            # An action shows in the account only with the next request that leaves the player.
            is_unanswered = run.cut_in_flight and index == len(true_ticks) - 1
            for row, true_row in zip(tick, true_tick, strict=True):
                fault = difference(row, true_row, run.killed and is_unanswered)
                assert not fault, f"{where}: {fault}"
                assert ids.pop(row.slot, None) == (None if row.starts else true_row.slot), (
                    f"{where}: slot {row.slot} is another agent's"
                )
                if not row.ending:
                    ids[row.slot] = true_row.slot
                groups.add((row.group, true_row.group))
    ours, unitys = map(set, zip(*groups, strict=True))
    assert len(ours) == len(unitys) == len(groups), f"groups are mixed up: {sorted(groups)}"


def difference(shown, true, may_lack_action):
    if not same_observation(shown.observation, true.observation):
        return f"observation is {in_brief(shown.observation)}, not {in_brief(true.observation)}"
    names = ["behavior", "team", "ending", "mask", "reward", "group_reward", "starts"]
    if true.action or not may_lack_action:
        names.append("action")
    for name in names:
        if getattr(shown, name) != getattr(true, name):
            return f"{name} is {getattr(shown, name)}, not {getattr(true, name)}"
    return None
