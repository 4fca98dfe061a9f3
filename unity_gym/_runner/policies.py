"""Who acts for the agents that the caller does not drive."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._episodes import Decisions
from unity_gym._options import EnvOptions
from unity_gym._spaces import Format
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions
from unity_gym._warnings import Warnings


@dataclass(frozen=True, eq=False)
class PolicyBatch:
    """What a policy is given: the agents of one behavior that ask in one tick of one player.

    The policy returns their actions, batched as for a vector env. The spaces are those that the
    env would have for that behavior, with the same flatten options.

    Attributes:
        observations: Batched as a vector env's.
        masks: (n, choices) True where allowed, as `action_masks()` gives them.
        slots: (n,) A number for each agent that is stable, and unique across players.
        episode_starts: (n,) True at an episode's first decision, for policies with memory.
    """

    observations: Any
    masks: NDArray[np.bool_]
    slots: NDArray[np.int64]
    episode_starts: NDArray[np.bool_]
    # The same agents as Unity sent them, for `OnnxPolicy`: the decisions, which rows, the format.
    # `dataclasses.replace` leaves it out, so that a changed batch is read as it stands.
    _source: tuple[Decisions, list[int], Format] | None = field(
        default=None, init=False, repr=False
    )

    def __len__(self) -> int:
        return len(self.slots)


class Casting:
    """Tells, from an env's options, which behaviors are exposed and which policy has the rest."""

    def __init__(self, options: EnvOptions, players: int, warnings: Warnings) -> None:
        self._exposed = set(options.behavior or ())
        self.exposes_all = not self._exposed
        self._policies = options.policies
        self._players = players
        self._warnings = warnings
        self._left_to_no_op: set[str] = set()

    def exposes(self, behavior: BehaviorSpec) -> bool:
        """Whether the caller drives this behavior's agents."""
        return self.exposes_all or behavior.key in self._exposed or behavior.name in self._exposed

    def policy(self, behavior: BehaviorSpec) -> Callable[[PolicyBatch], Any] | None:
        """Return the policy for the behavior's team, or else for its name."""
        return self._policies.get(behavior.key, self._policies.get(behavior.name))

    def driver(self, behavior: BehaviorSpec) -> str:
        """Return "policy" or "no-op" for a behavior that is not exposed, and else nothing."""
        if self.exposes(behavior):
            return ""
        return "no-op" if self.policy(behavior) is None else "policy"

    def warn_of_no_ops(self, behaviors: Iterable[BehaviorSpec]) -> None:
        """Name, once each, the behaviors that neither the caller nor a policy drives."""
        idle = {b.key for b in behaviors if self.driver(b) == "no-op"}
        if new := sorted(idle - self._left_to_no_op):
            self._left_to_no_op |= idle
            self._warnings.once(
                ("no-op", *new),
                f"The agents of {', '.join(map(repr, new))} are not exposed and have no policy, so "
                f"they get the no-op. To drive them, pass policies={{{new[0]!r}: function}}.",
            )

    def act(self, decisions: Decisions, rows: list[int], form: Format, player: int) -> Actions:
        """Return the actions of the behavior's policy for these `rows` of `decisions`."""
        policy = self.policy(decisions.behavior)
        assert policy is not None
        observations = tuple(sensor[rows] for sensor in decisions.observations)
        batch = PolicyBatch(
            form.observations.batch(observations, len(rows)),
            form.actions.flat_masks(decisions.masks[rows]),
            np.array(decisions.slots, np.int64)[rows] * self._players + player,
            np.isin(rows, decisions.starts),
        )
        object.__setattr__(batch, "_source", (decisions, rows, form))
        actions = policy(batch)
        try:
            return form.actions.from_batch(actions, len(rows))
        except ValueError as error:
            raise ValueError(f"The policy for {decisions.behavior.key!r}: {error}") from None
