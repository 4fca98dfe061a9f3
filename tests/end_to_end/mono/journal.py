"""What an env showed, kept as episodes and compared with the truth's."""

from collections import defaultdict

import numpy as np

from tests.end_to_end.mono.truth import Episode, Step

# The account has pixels out of 255, and Unity's division may round another way than ours.
FLOAT_TOLERANCE = 2 * np.finfo(np.float32).eps


class Journal:
    """Episodes by seat. A seat is whatever stands for one agent: a row, or a name.

    It keeps the arrays that it is given, uncopied, so an env that reuses one is found out.
    """

    def __init__(self):
        self.episodes = defaultdict(list)
        self.steps = []  # of an env with rows: those that decided and those that ended, in each
        self._decisions = {}
        self._actions = {}

    def is_playing(self, seat):
        return seat in self._decisions

    def is_in_mid_episode(self):
        return any(self.episodes[seat][-1].steps for seat in self._decisions)

    def asked(self, seat, observation, mask=(), reward=0, group_reward=0):
        if self.is_playing(seat):
            self._add_step(seat, observation, reward, group_reward)
        else:
            assert (reward, group_reward) == (0, 0), f"{seat} earned something before it acted"
            self.episodes[seat].append(Episode())
        self._decisions[seat] = sensors_of(observation), tuple(map(bool, mask))

    def acted(self, seat, action):
        """Only the first action after a decision counts: an idle seat's are to be ignored."""
        if self.is_playing(seat):
            self._actions.setdefault(seat, action)

    def ended(self, seat, observation, reward, group_reward, terminated, truncated):
        assert terminated != truncated, f"{seat} must end in exactly one way"
        assert self.is_playing(seat), f"{seat} ended an episode that it had not begun"
        self._add_step(seat, observation, reward, group_reward)
        self.episodes[seat][-1].ending = "truncated" if truncated else "terminated"

    def idled(self, seat, observation, reward):
        assert reward == 0, f"{seat} earned something while idle"
        if self.is_playing(seat):
            assert same_observation(sensors_of(observation), self._decisions[seat][0])

    def reset(self):
        self._decisions.clear()
        self._actions.clear()

    def _add_step(self, seat, observation, reward, group_reward):
        decision, action = self._decisions.pop(seat), self._actions.pop(seat)
        step = Step(*decision, action, float(reward), float(group_reward), sensors_of(observation))
        self.episodes[seat][-1].steps.append(step)


def sensors_of(observation):
    return tuple(observation.values()) if isinstance(observation, dict) else (observation,)


def same_observation(shown, true):
    return len(shown) == len(true) and all(
        (a.shape, a.dtype) == (b.shape, b.dtype) and np.allclose(a, b, rtol=0, atol=FLOAT_TOLERANCE)
        for a, b in zip(shown, true, strict=True)
    )


def assert_same_episodes(shown, true):
    """Each seat of `shown` had the episodes of one agent of `true`, and each agent had a seat.

    Returns the agent of each seat. Episodes without steps do not count on either side.
    """
    unseated = dict(true)
    assert len(shown) == len(true), f"seats {list(shown)} for agents {list(true)}"
    assert any(e.steps for episodes in true.values() for e in episodes), "nothing was played"
    seating = {}
    for seat, episodes in shown.items():
        faults = {agent: first_difference(episodes, own) for agent, own in unseated.items()}
        matches = [agent for agent, fault in faults.items() if fault is None]
        assert matches, f"seat {seat} is none of the agents:" + "".join(
            f"\n{agent}: {fault}" for agent, fault in faults.items()
        )
        seating[seat] = matches[0]
        del unseated[matches[0]]
    return seating


def first_difference(shown, true):
    shown, true = ([episode for episode in side if episode.steps] for side in (shown, true))
    for number, (ours, theirs) in enumerate(zip(shown, true, strict=False)):
        for index, (step, true_step) in enumerate(zip(ours.steps, theirs.steps, strict=False)):
            if fault := step_difference(step, true_step):
                return f"episode {number}, step {index}: {fault}"
        if len(ours.steps) != len(theirs.steps):
            return f"episode {number}: {len(ours.steps)} steps, not {len(theirs.steps)}"
        if ours.ending != theirs.ending:
            return f"episode {number}: ending is {ours.ending}, not {theirs.ending}"
    if len(shown) != len(true):
        return f"{len(shown)} episodes, not {len(true)}"
    return None


def step_difference(shown, true):
    for name, value in vars(shown).items():
        true_value = getattr(true, name)
        if name.endswith("observation"):
            if not same_observation(value, true_value):
                return f"{name} is {in_brief(value)}, not {in_brief(true_value)}"
        elif value != true_value:
            return f"{name} is {value}, not {true_value}"
    return None


def in_brief(observation):
    return [f"{a.dtype}{a.shape} {a.ravel()[:5]} with sum {a.sum()}" for a in observation]
