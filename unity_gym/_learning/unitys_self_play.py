"""Self-play by the rules of Unity's trainer, which also fit episodes that never end."""

from collections.abc import Mapping, Sequence
from functools import partial

from unity_gym._learning.learner import Choice, Decisions
from unity_gym._learning.open_episodes import Opponent
from unity_gym._learning.self_play import SelfPlayManager, Side, Snapshot, elo_change
from unity_gym._reporting import Warnings
from unity_gym._runner.group_rewards import game_result
from unity_gym._spaces.batches import EpisodeEnds

_MOST_IDLE_DECISIONS = 2000  # batches of opponents, while the learning team has no step


class UnitysSelfPlay(SelfPlayManager):
    """Swaps opponents in mid-episode, and asks for a reset when another team begins to learn.

    A team has a turn only while one of its learners needs steps, and loses it if it stays away.
    """

    def __init__(self, warnings: Warnings) -> None:
        super().__init__(warnings)
        self._opponents: dict[tuple[str, int], Opponent] = {}  # by behavior and team
        self._learning: dict[int, Side] = {}  # by slot
        self._idle_decisions = 0

    def begin_episode(self, behavior: str, slot: int, team: int, group: int) -> Opponent | None:
        side = self._meet(behavior, team)
        if team == self.learning_team:
            self._learning[slot] = side
            return None
        self._learning.pop(slot, None)
        return self._opponents.setdefault((behavior, team), partial(_play, side, team))

    def cut_episodes(self) -> None:
        self.needs_reset = False
        self._learning.clear()

    def rate_games(self, ends: Sequence[EpisodeEnds], groups: Mapping[int, list[int]]) -> None:
        """Rate each learning agent by its last reward, unless its groupmates play on."""
        for ended in ends if self._learning else ():
            for row, slot in enumerate(ended.slots.tolist()):
                side, group = self._learning.pop(slot, None), ended.groups.item(row)
                result = game_result([ended.rewards.item(row)], [ended.truncated.item(row)])
                if side and result is not None and (not group or group in groups):
                    self._rate_against_opponents(side, result)

    def count_opponent_decisions(self, behavior: str, count: int) -> None:
        super().count_opponent_decisions(behavior, count)
        self._idle_decisions += 1

    def count_steps(self) -> None:
        if any(side.learner.steps != side.counted_steps for side in self.sides.values()):
            self._idle_decisions = 0
        super().count_steps()
        if self._is_team_done() or self._idle_decisions > _MOST_IDLE_DECISIONS:
            self._change_team()

    def _rate_against_opponents(self, side: Side, result: float) -> None:
        # The latest model has the rating of its side. So nothing is won against oneself.
        rivals: list[Side | Snapshot] = [
            snapshot if (snapshot := other.opponent(team)).is_kept else other
            for other in self.sides.values()
            for team in sorted(other.teams - {self.learning_team})
        ]
        if rivals:
            share = elo_change(side.elo, [rival.elo for rival in rivals], result) / len(rivals)
            for rival in rivals:
                if rival is not side:
                    side.elo += share
                    rival.elo -= share

    def _teams_that_need_steps(self) -> set[int]:
        sides = self.sides.values()
        return {team for side in sides if not side.learner.is_done for team in side.teams}

    def _is_team_done(self) -> bool:
        # A resumed run knows its learning team before that has appeared.
        has_appeared = any(self.learning_team in side.teams for side in self.sides.values())
        teams = self._teams_that_need_steps()
        return has_appeared and bool(teams) and self.learning_team not in teams

    def _change_team(self) -> None:
        self._steps_since_change = self._idle_decisions = 0
        if others := sorted(self._teams_that_need_steps() - {self.learning_team}):
            self._pass_turn(others)
            self.needs_reset = True
            for side in self.sides.values():
                side.decisions_since_swap = 0
        else:
            self._warn_if_one_team()


def _play(side: Side, team: int, decisions: Decisions) -> Choice:
    return side.opponent(team).policy.act(decisions)
