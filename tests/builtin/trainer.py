"""A trainer in memory, for tests of what a scene does rather than how it is sent."""

from contextlib import suppress

from unity_gym._builtin import Academy
from unity_gym._builtin.messages import Reply, Settings, TrainerLeft


class Trainer:
    """Runs a scene with `policy(record) -> Action` for a number of exchanges, and keeps it all.

    `replies` replaces the answers to some exchanges, by their number from 0.
    """

    def __init__(self, build, policy, exchanges, *, seed=0, num_areas=1, replies=(), **parameters):
        samplers = {key: constant(value) for key, value in parameters.items()}
        self.settings = Settings(seed, num_areas, samplers)
        self.policy, self.exchanges, self.replies = policy, exchanges, dict(replies)
        self.reports = []
        academy = Academy(self)
        build(academy)
        with suppress(TrainerLeft):
            while True:
                academy.step()

    def handshake(self):
        return self.settings

    def exchange(self, report):
        number = len(self.reports)
        self.reports.append(report)
        if len(self.reports) == self.exchanges:
            raise TrainerLeft
        actions = {
            behavior: [self.policy(record) for record in records if not record.done]
            for behavior, records in report.records.items()
        }
        return self.replies.get(number, Reply(actions))

    @property
    def records(self):
        return [r for report in self.reports for batch in report.records.values() for r in batch]

    @property
    def episodes(self):
        """The records of each finished episode, from its first decision to its ending."""
        running, finished = {}, []
        for record in self.records:
            running.setdefault(record.agent_id, []).append(record)
            if record.done:
                finished.append(running.pop(record.agent_id))
        return finished


def constant(value):
    return lambda: value


def seen(record):
    (observation,) = record.observations
    return observation.values
