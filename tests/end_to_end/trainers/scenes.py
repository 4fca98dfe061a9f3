"""Scripted scenes in which every right value can be worked out in advance."""

import itertools

from tests.scripted import asks, ends


def counting(*lengths):
    """Return ticks in which agent n ends after `lengths[n]` steps: even ones by termination.

    An agent sees 10 times its episode's number plus its steps in it, and each step pays 1.
    """

    def reports(agent, time):
        episode, step = divmod(time, lengths[agent])
        if time and not step:
            yield ends(agent, 10 * (episode - 1) + lengths[agent], 1.0, truncated=agent % 2 == 1)
        yield asks(agent, 10 * episode + step, float(step > 0))

    def ticks():
        time = 0
        while True:
            each = (reports(agent, time) for agent in range(len(lengths)))
            reply = yield list(itertools.chain(*each))
            time = 0 if reply.is_reset else time + 1

    return ticks
