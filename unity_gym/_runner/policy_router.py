"""Who chooses each agent's action (the caller, a policy or the no-op), and the reply to Unity."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unity_gym._options import EnvOptions
from unity_gym._reporting import Warnings, did_you_mean, in_python
from unity_gym._runner.batches import PolicyBatch, RawDecisions
from unity_gym._runner.episodes import DecisionBatch
from unity_gym._spaces import BehaviorSpaces, no_op
from unity_gym._specs import BehaviorSpec, for_behavior, split_key
from unity_gym._ticks import ALL_ROWS, Actions, Index, Tick


class RowActions(NamedTuple):
    """The actions for some `rows` of a batch of decisions. None means the no-op."""

    batch: DecisionBatch
    rows: Index = ALL_ROWS
    actions: Actions | None = None


Answer: TypeAlias = list[RowActions]  # to one tick; policies or the no-op take the other rows
Reply: TypeAlias = dict[
    str, Actions
]  # by behavior key, with a row for each record that is not done


class PolicyRouter:
    """Knows which behaviors the caller controls, and runs the policies of the others.

    With `joins_players`, a policy is called once for all the players that need it at one time.
    Otherwise it is called for each player and team.
    """

    def __init__(
        self, options: EnvOptions, players: int, warnings: Warnings, *, joins_players: bool
    ) -> None:
        self._controlled = set(options.behavior or ())
        self._policies: Mapping[str, Callable[[PolicyBatch], Any] | None] = options.policies
        self._players = players
        self._warnings = warnings
        self._joins_players = joins_players
        self._left_to_no_op: set[str] = set()
        self.controls_all = not self._controlled
        self.has_policies = bool(self._policies)

    def controls(self, behavior: BehaviorSpec) -> bool:
        """Whether the caller chooses the actions of this behavior's agents."""
        return self.controls_all or not self._controlled.isdisjoint((behavior.key, behavior.name))

    def controller(self, behavior: BehaviorSpec) -> str:
        """Return "policy" or "no-op" for a behavior that the caller does not control, else ""."""
        if self.controls(behavior):
            return ""
        return "policy" if self.has_policy(behavior) else "no-op"

    def add_policy_actions(
        self,
        answers: Mapping[int, Answer],
        decisions: Iterable[tuple[int, DecisionBatch, BehaviorSpaces]],
    ) -> None:
        """Extend each player's answer with the policies' actions, for the rows that it leaves."""
        calls = defaultdict(list)
        for player, batch, spaces in decisions:
            policy = for_behavior(self._policies, batch.behavior, None)
            if policy is not None and (rows := _rows_left(batch, answers[player])):
                call = (id(policy), id(spaces)) if self._joins_players else batch
                calls[call].append((policy, spaces, player, batch, rows))
        for parts in calls.values():
            policy, spaces, _, first, _ = parts[0]
            raw = RawDecisions([(player, b.take(rows)) for *_, player, b, rows in parts], spaces)
            shown = raw.as_batch(PolicyBatch, self._players)
            actions = policy(shown)
            try:
                checked = spaces.actions.from_batch(actions, len(shown))
            except ValueError as error:
                raise ValueError(f"The policy for {first.behavior.key!r}: {error}") from None
            for (*_, player, batch, rows), own in zip(parts, raw.split(checked), strict=True):
                # A copy, since the policy may fill the same array at its next call.
                answers[player].append(RowActions(batch, rows, own.take(list(range(len(rows))))))

    def has_policy(self, behavior: BehaviorSpec) -> bool:
        """Whether `policies` has a function for this behavior."""
        return for_behavior(self._policies, behavior, None) is not None

    def warn_of_no_ops(self, behaviors: Iterable[BehaviorSpec]) -> None:
        """Name, once each, the behaviors that neither the caller nor a policy controls."""
        idle = {b.key for b in behaviors if self.controller(b) == "no-op"}
        if new := sorted(idle - self._left_to_no_op):
            self._left_to_no_op |= idle
            names = ", ".join(map(repr, new))
            self._warnings.once(
                ("no-op", *new),
                in_python(
                    f"The agents of {names} are not chosen by behavior= and have no policy, so "
                    "they get the no-op. To control them, add them to behavior=, or pass "
                    f"policies={{{new[0]!r}: function}}.",
                    f"The agents of {names} are not chosen by --behavior, so they get the no-op. "
                    "To control them, add a --behavior for each.",
                ),
            )

    def warn_of_misspelled(self, other_names: Iterable[str], keys: Iterable[str]) -> None:
        """Warn of a behavior in the options that is not among `keys`, but close to one of them."""
        known = {split_key(key)[0] for key in keys}
        given = {split_key(key)[0] for key in (*self._controlled, *self._policies, *other_names)}
        for name in given - known:  # a name that is near none of them may still appear later
            if question := did_you_mean(name, known, cutoff=0.75):
                message = f"No behavior is called {name!r} so far.{question}"
                self._warnings.once(("misspelled", name), message)


def reply_to(tick: Tick, answer: Answer) -> Reply:
    """Return an action for each record that is not done: the answer's, or else the no-op."""
    reply = {}
    for batch, rows, actions in answer:
        if actions and rows is ALL_ROWS and isinstance(batch.record_rows, slice):
            reply[batch.behavior.key] = actions
    for key, records in tick.records.items():
        if key not in reply and False in records.done.tolist():
            # A decision that the same tick ends is in no batch, and keeps the no-op.
            mixed = no_op(records.behavior.actions, records.masks)
            for batch, rows, actions in answer:
                if actions and batch.behavior is records.behavior:
                    places = np.arange(len(records))[batch.record_rows][rows]
                    mixed.continuous[places] = actions.continuous
                    mixed.discrete[places] = actions.discrete
            reply[key] = mixed.take(~records.done)
    return reply


def _rows_left(batch: DecisionBatch, answer: Answer) -> list[int]:
    left = np.ones(len(batch.slots), np.bool_)
    for answered, rows, _ in answer:
        if answered is batch:
            left[rows] = False
    return list(np.flatnonzero(left).tolist())
