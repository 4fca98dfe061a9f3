"""Self-play: which team learns, which snapshots play the others, and the Elo rating."""

import random
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from unity_gym._checks import checked_integer
from unity_gym._learning.learner import Learner, Policy
from unity_gym._learning.open_episodes import Opponent
from unity_gym._reporting import Warnings
from unity_gym._runner.group_rewards import game_result
from unity_gym._spaces.batches import EpisodeEnds


@dataclass(frozen=True, kw_only=True)
class SelfPlay:
    """The settings of self-play, with the names and defaults of Unity's trainer.

    One team learns at a time. Snapshots, which are older copies of the model, play the other teams.

    Args:
        window: The number of snapshots that are kept.
        save_steps: A snapshot is taken each time the model has had this many steps.
        swap_steps: New opponents are chosen each time the opponents have made this many decisions.
        team_change: After this many steps of the model, the next team learns. The default is 5
            times `save_steps`.
        play_against_latest_model_ratio: The probability that a new opponent is a copy of the
            current model, and not one of the kept snapshots.
        initial_elo: The Elo rating that the model starts with.

    Raises:
        ValueError: An argument is outside its range.
    """

    window: int = 10
    save_steps: int = 20_000
    swap_steps: int = 2_000
    team_change: int | None = None
    play_against_latest_model_ratio: float = 0.5
    initial_elo: float = 1200.0

    def __post_init__(self) -> None:
        if self.team_change is None:
            object.__setattr__(self, "team_change", 5 * self.save_steps)
        for name in ("window", "save_steps", "swap_steps", "team_change"):
            checked_integer(name, getattr(self, name), 1)
        if not 0 <= (ratio := self.play_against_latest_model_ratio) <= 1:
            raise ValueError(f"play_against_latest_model_ratio must be from 0 to 1, not {ratio}.")


@dataclass(eq=False)
class Snapshot:
    """A learner's policy as it once was."""

    policy: Policy
    elo: float
    is_kept: bool = True  # in the window, and not only a copy of the latest model


@dataclass(eq=False)
class _Role:
    """What an agent or a group is during one episode: a learner, or played by `snapshot`."""

    behavior: str
    team_changes: int  # before its episode began
    snapshot: Snapshot | None
    rivals: list[Snapshot] = field(default_factory=list)  # a learner's, when it began


class Side:
    """One behavior's learner, snapshots and rating."""

    def __init__(self, learner: Learner, settings: SelfPlay, seed: int | None) -> None:
        self.learner = learner
        self.settings = settings
        self.elo = float(settings.initial_elo)
        self.snapshots: deque[Snapshot] = deque(maxlen=settings.window)
        self.opponents: dict[int, Snapshot] = {}  # by team, drawn when first needed
        self.teams: set[int] = set()
        self.counted_steps = learner.steps
        self.steps_since_save = self.decisions_since_swap = 0
        self._random = random.Random(seed)

    def latest(self) -> Snapshot:
        return Snapshot(self.learner.snapshot(), self.elo)

    def opponent(self, team: int) -> Snapshot:
        if team not in self.opponents:
            if self._random.random() < self.settings.play_against_latest_model_ratio:
                self.opponents[team] = Snapshot(self.learner.snapshot(), self.elo, is_kept=False)
            else:
                self.opponents[team] = self._random.choice(self.snapshots)
        return self.opponents[team]


def elo_change(own: float, rivals: Sequence[float], result: float) -> float:
    """Return what a game adds to a rating, with a K-factor of 1, as in Unity's trainer."""
    return float(result - 1 / (1 + 10 ** ((fmean(rivals) - own) / 400)))


class SelfPlayManager:
    """All behaviors that learn by self-play. Where they are different teams, they take turns.

    An agent keeps its role and its snapshot for a whole episode, and the scene is never reset.

    Attributes:
        needs_reset: Whether the scene must be reset before the next decision.
    """

    def __init__(self, warnings: Warnings) -> None:
        self.sides: dict[str, Side] = {}
        self.learning_team: int | None = None  # at first, the first to decide
        self.needs_reset = False
        self._warnings = warnings
        self._team_changes = self._steps_since_change = 0
        self._roles: dict[int, _Role] = {}  # by slot
        self._group_roles: dict[int, dict[tuple[str, int], _Role]] = {}

    def add(self, behavior: str, learner: Learner, settings: SelfPlay, seed: int | None) -> None:
        """Let a behavior learn by self-play."""
        self.sides[behavior] = Side(learner, settings, seed)

    def begin_episode(self, behavior: str, slot: int, team: int, group: int) -> Opponent | None:
        """Return who plays an agent's new episode, or None if the learner does."""
        side = self._meet(behavior, team)
        roles = self._group_roles.setdefault(group, {}) if group else {}  # members share theirs
        role = roles.get((behavior, team))
        if role is None or role.team_changes != self._team_changes:
            if team == self.learning_team:
                role = _Role(behavior, self._team_changes, None, self._rivals())
            else:
                role = _Role(behavior, self._team_changes, side.opponent(team))
            roles[behavior, team] = role
        self._roles[slot] = role
        return role.snapshot.policy.act if role.snapshot else None

    def cut_episodes(self) -> None:
        """Take in a reset."""
        self._roles.clear()
        self._group_roles.clear()

    def rate_games(self, ends: Sequence[EpisodeEnds], groups: Mapping[int, list[int]]) -> None:
        """Rate each agent without a group, and each of `groups`, given with its last members."""
        if not self._roles:
            return
        outcomes, games = {}, list(groups.values())
        for ended in ends:
            for row, slot in enumerate(ended.slots.tolist()):
                outcomes[slot] = ended.rewards.item(row), ended.truncated.item(row)
                if not ended.groups[row]:
                    games.append([slot])
        for slots in games:
            result = game_result(*zip(*[outcomes[slot] for slot in slots], strict=True))
            for role in dict.fromkeys(self._roles[slot] for slot in slots if slot in self._roles):
                if result is not None:
                    self._rate(role, result)
        for slot in outcomes:
            self._roles.pop(slot, None)
        for group in groups:
            self._group_roles.pop(group, None)

    def count_opponent_decisions(self, behavior: str, count: int) -> None:
        """Draw new opponents for the coming episodes, if that is due."""
        side = self.sides[behavior]
        side.decisions_since_swap += count
        if side.decisions_since_swap >= side.settings.swap_steps:
            side.decisions_since_swap = 0
            side.opponents.clear()

    def count_steps(self) -> None:
        """Take a snapshot, or let another team learn, if the learners' new steps make that due."""
        for side in self.sides.values():
            steps, side.counted_steps = side.learner.steps - side.counted_steps, side.learner.steps
            side.steps_since_save += steps
            if side.steps_since_save >= side.settings.save_steps:
                side.steps_since_save %= side.settings.save_steps
                side.snapshots.append(side.latest())
            # Otherwise they are the rest of an episode that began before the change.
            if steps and self.learning_team in side.teams:
                self._steps_since_change += steps
                if self._is_team_done() or self._steps_since_change >= (
                    side.settings.team_change or 0
                ):
                    self._change_team()

    def state(self) -> dict[str, Any]:
        """Return all that a later run needs to go on."""
        sides = {
            name: {
                "elo": side.elo,
                "steps_since_save": side.steps_since_save,
                "snapshots": [(each.elo, each.policy.state()) for each in side.snapshots],
            }
            for name, side in self.sides.items()
        }
        return {"team": self.learning_team, "steps": self._steps_since_change, "sides": sides}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned, for the behaviors in both, after the learners have."""
        self.learning_team, self._steps_since_change = state["team"], state["steps"]
        for side in self.sides.values():
            side.counted_steps = side.learner.steps
        for name in self.sides.keys() & state["sides"].keys():
            side, saved = self.sides[name], state["sides"][name]
            side.elo, side.steps_since_save = saved["elo"], saved["steps_since_save"]
            side.snapshots.clear()
            side.opponents.clear()
            for elo, policy_state in saved["snapshots"]:
                side.snapshots.append(Snapshot(policy := side.learner.snapshot(), elo))
                policy.load_state(policy_state)

    def _meet(self, behavior: str, team: int) -> Side:
        side = self.sides[behavior]
        side.teams.add(team)
        if not side.snapshots:
            side.snapshots.append(side.latest())
        if self.learning_team is None:
            self.learning_team = team
        return side

    def _rate(self, role: _Role, result: float) -> None:
        """Rate a game, if its learner played all of it as one."""
        if role.snapshot or role.team_changes != self._team_changes:
            return
        if rivals := role.rivals or self._rivals():
            side = self.sides[role.behavior]
            change = elo_change(side.elo, [rival.elo for rival in rivals], result)
            side.elo += change
            for rival in rivals:
                rival.elo -= change

    def _rivals(self) -> list[Snapshot]:
        sides, learning = self.sides.values(), self.learning_team
        return [side.opponent(team) for side in sides for team in sorted(side.teams - {learning})]

    def _is_team_done(self) -> bool:
        """Whether the learning team has had all its steps, and another team has not."""
        waiting = [side.teams for side in self.sides.values() if not side.learner.is_done]
        return bool(waiting) and not any(self.learning_team in teams for teams in waiting)

    def _change_team(self) -> None:
        self._steps_since_change = 0
        if len(teams := self._teams()) > 1:
            self._pass_turn(teams)
        self._warn_if_one_team()

    def _teams(self) -> list[int]:
        return sorted({team for side in self.sides.values() for team in side.teams})

    def _warn_if_one_team(self) -> None:
        if len(teams := self._teams()) == 1:
            self._warnings.once(
                "one team",
                f"Self-play has seen only team {teams[0]}, so it has no opponents. In Unity, give "
                "each side its own Team Id. If the sides are different behaviors, turn on "
                "self_play for each.",
            )

    def _pass_turn(self, teams: Sequence[int]) -> None:
        """Let the next of these sorted teams learn."""
        later = (team for team in teams if team > (self.learning_team or 0))
        self.learning_team = next(later, teams[0])
        self._team_changes += 1
        for side in self.sides.values():
            side.opponents.clear()
