"""The part of the truth that an env with fixed rows can show."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from tests.end_to_end.mono.journal import assert_same_episodes

AFTER_THE_CENSUS = 2  # the constructor counts the agents, and then resets the scene
LEAST_WAIT = 5  # ticks for which idle="repeat" holds an end back, for its slot's next decision


def in_rows(truth, from_reset=AFTER_THE_CENSUS):
    """Each agent's episodes, as same-step autoreset shows them."""
    shown = {}
    for agent, episodes in truth.episodes(from_reset).items():
        shown[agent] = []
        for episode, following in pairwise([*episodes, None]):
            if is_revived_off_the_beat(truth, episode.reports[0]):
                episode = episode.without_first_step()
            if not following or follows_a_reset(episode, following):
                episode = episode.without_ending()  # it waits for the slot to ask again
            shown[agent].append(episode)
    return shown


def in_next_step_rows(truth):
    """Each agent's episodes, where the step after an ending is spent on the no-op.

    Nothing is spent where all agents ended together, because then no row needs the scene to move.
    """
    shown = in_rows(truth)
    openings = Counter(e.reports[0].exchange for episodes in shown.values() for e in episodes)
    for episodes in shown.values():
        for i in range(1, len(episodes)):
            before, opening = episodes[i - 1], episodes[i].reports[0].exchange
            if before.ending and before.steps and openings[opening] < len(shown):
                episodes[i] = episodes[i].without_first_step()
    return shown


def in_sb3_rows(truth):
    """Each agent's episodes, with one flat observation unless there is an image in it."""
    return seen_through(flat_without_images, in_rows(truth))


def seen_through(view, by_agent):
    return {agent: [e.seen_through(view) for e in own] for agent, own in by_agent.items()}


def repeating_steps(truth, from_reset):
    """The steps of idle="repeat": for each, its tick, the agents that decide, and the ends shown.

    Every decision is shown in its own tick. An end is shown with its agent's next decision, or when
    that is overdue: after 5 ticks, or the most that any agent has yet taken to decide again.
    """
    resets = defaultdict(lambda: defaultdict(list))
    for episodes in truth.episodes(from_reset).values():
        for reports in (episode.reports for episode in episodes):
            for report in reports if not reports[0].ending else ():
                resets[report.resets][report.exchange].append(report)
    wait = LEAST_WAIT
    for number, ticks in sorted(resets.items()):
        last = max(report.exchange for report in truth.reports if report.resets == number)
        held, heard_at = {}, dict.fromkeys(truth.agents, min(ticks))
        for tick in range(min(ticks), last + 1):
            for end in (report for report in ticks[tick] if report.ending):
                held[end.agent], heard_at[end.agent] = end, tick
            deciding = {report.agent for report in ticks[tick] if not report.ending}
            for agent in deciding:
                wait, heard_at[agent] = max(wait, tick - heard_at.get(agent, tick)), tick
            due = [a for a, end in held.items() if a in deciding or tick - end.exchange >= wait]
            for agent in set(due) - deciding:
                del heard_at[agent]  # the time that it is away is no decision period
            if deciding or due:
                yield tick, deciding, {agent: held.pop(agent) for agent in due}


def assert_same_repeating_rows(journal, truth, from_reset=AFTER_THE_CENSUS, view=tuple):
    """The rows had the agents' episodes, and each decision and end came in the right step."""
    steps = list(repeating_steps(truth, from_reset))
    shown_ends = {(a, end.exchange) for *_, ends in steps for a, end in ends.items()}
    true = {
        agent: [
            e if (agent, e.reports[-1].exchange) in shown_ends else e.without_ending() for e in own
        ]
        for agent, own in truth.episodes(from_reset).items()
    }
    seating = assert_same_episodes(journal.episodes, seen_through(view, true))
    shown = [tuple({seating[row] for row in rows} for rows in step) for step in journal.steps]
    assert shown == [(deciding, set(ends)) for _, deciding, ends in steps]
    return steps


def flat_without_images(observation):
    def is_image(array):
        return array.dtype == np.uint8 and min(array.shape[:2]) >= 36

    arrays = tuple(
        np.float32(array / 255) if array.dtype == np.uint8 and not is_image(array) else array
        for array in observation
    )
    if any(map(is_image, arrays)):
        return arrays
    return (np.concatenate([array.ravel() for array in arrays]),)


def follows_a_reset(episode, following):
    return not episode.reports or episode.reports[0].resets != following.reports[0].resets


def is_revived_off_the_beat(truth, decision):
    """Whether it is the first under a new id, in a tick where no familiar agent asks."""
    familiar = {report.id for report in truth.reports if report.exchange < decision.exchange}
    asking = {r.id for r in truth.reports if r.exchange == decision.exchange and not r.ending}
    return len(truth.agents) > 1 and bool(familiar) and not asking & familiar
