"""The part of the truth that an env with fixed rows can show."""

from collections import Counter
from itertools import pairwise

import numpy as np

AFTER_THE_CENSUS = 2  # the constructor counts the agents, and then resets the scene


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
    return {
        agent: [episode.seen_through(flat_without_images) for episode in episodes]
        for agent, episodes in in_rows(truth).items()
    }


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
