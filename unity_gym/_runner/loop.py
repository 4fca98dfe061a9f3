"""The one loop over an env's players: its waits, its deadlines and its restarts."""

import socket
import time
from collections.abc import Mapping, Sequence

from unity_gym._connection.session import NodeLostError, PlayerLoss
from unity_gym._connection.transport import SocketSelector
from unity_gym._options import Options
from unity_gym._reporting import Warnings, in_python, logger
from unity_gym._runner.driver import BUSY, STOPPING, PlayerDriver, PlayerState
from unity_gym._runner.guard import CallGuard
from unity_gym._runner.player_work import PlayerWork
from unity_gym._runner.policy_router import Answer, PolicyRouter, Reply, reply_to
from unity_gym.errors import PlayerExitedError

_POLL_SECONDS = 0.1  # the longest wait for a socket; silent players are checked this often
_STOP_POLL_SECONDS = 0.005
_CLOSING_READS = 8  # a few frames can come before the end of a connection


class PlayerLoop:
    """Waits for all of an env's players at once, and resumes the task of each that has a tick.

    Only this class waits. Time counts toward `timeout` only while it is waiting for a player.

    Attributes:
        is_opening: Whether the env's constructor is still running. No player is restarted then.
    """

    def __init__(
        self,
        players: Sequence[PlayerWork],
        options: Options,
        router: PolicyRouter,
        warnings: Warnings,
        guard: CallGuard,
        *,
        can_relaunch: bool,
    ) -> None:
        self.is_opening = True
        self._players = players
        self._router = router
        self._warnings = warnings
        self._guard = guard
        self._can_relaunch = can_relaunch
        self._selector = SocketSelector()
        self._poll_seconds = min(_POLL_SECONDS, (options.player.timeout or 1) / 10)
        self._next_alive_check, self._losses = 0.0, 0
        self._restarts, self._max_restarts = 0, options.env.max_restarts

    def run(self, min_players: int | None) -> None:
        """Serve the players until `min_players`, or all, have a result. Each is polled."""
        has_polled, needed = False, min_players or len(self._players)
        while True:
            if min_players and self._losses:
                present = sum(not player.driver.is_absent for player in self._players)
                needed = max(1, min(min_players, present))
            finished, busy = self.advance(needed)
            if finished >= needed and (has_polled or not busy):
                return
            if has_polled:
                self._guard.check_open()
            self._poll(busy, 0 if finished >= needed else self._poll_seconds)
            if time.monotonic() >= self._next_alive_check:
                self._check_alive(busy)
            has_polled = True

    def advance(self, min_players: int) -> tuple[int, list[PlayerWork]]:
        """Run the tasks of the players that have a tick.

        Return how many players have a result, and those that must be waited for.
        """
        answers, finished, busy = {}, 0, []
        for index, player in enumerate(self._players):
            if player.driver.state is PlayerState.WAITING:
                player.resume()
            if player.answer is not None:
                answers[index] = player.answer
            if player.driver.state in BUSY:
                busy.append(player)
            finished += player.result is not None
        # Policies may be random, so the order of their calls must not depend on who is faster.
        if answers and (not self._router.has_policies or len(answers) + finished >= min_players):
            for index, reply in self.replies(answers).items():
                self._players[index].send_answer(reply)
                busy.append(self._players[index])
        return finished, busy

    def replies(self, answers: Mapping[int, Answer | Reply | None]) -> dict[int, Reply]:
        """Complete each `Answer` with the actions of policies, and with no-ops."""
        router, replies, incomplete, everyone = self._router, {}, {}, []
        for index, answer in answers.items():
            if isinstance(answer, list):
                incomplete[index] = answer
                everyone.append(self._players[index].driver.agents)
            elif answer is not None:
                replies[index] = answer
        if not router.controls_all and not self.is_opening:
            router.warn_of_no_ops(b for agents in everyone for b in agents.behaviors.values())
        if router.has_policies:
            decisions = [
                (agents.index, batch, agents.spaces_of(batch.behavior))
                for agents in everyone
                for batch in agents.events.decisions
                if router.has_policy(batch.behavior)
            ]
            router.add_policy_actions(incomplete, decisions)
            self._guard.check_open()  # a policy may have closed the env
        for agents in everyone:
            replies[agents.index] = reply_to(agents.tick, incomplete[agents.index])
        return replies

    def finish_replies(self) -> None:
        """Wait for the prompts of the oldest generations, which begin their step only then."""
        while (prompting := [p for p in self._players if p.driver.is_mid_reply]) and self._poll(
            prompting, self._poll_seconds
        ):
            pass

    def wait_until_stopped(self) -> None:
        """Serve the players that are being stopped, until none is left."""
        while stopping := [player for player in self._players if player.driver.state in STOPPING]:
            self._poll(stopping, self._poll_seconds)

    def read_until_closed(self, driver: PlayerDriver) -> None:
        """Read what a waiting Editor has sent as it left. Some resets would send it nothing."""
        for _ in range(_CLOSING_READS):
            if not (ready := self._selector.wait(driver.sockets() or {}, 0)) or driver.read(ready):
                return

    def _poll(self, players: Sequence[PlayerWork], seconds: float) -> bool:
        """Wait up to `seconds` for these busy players, and say whether any sent something."""
        began = time.monotonic()
        sockets: dict[socket.socket, int] = {}
        watched = []
        for player in players:
            watched.append((player, own := player.driver.sockets()))
            sockets.update(own or {})
            if own is None or player.driver.state in STOPPING:
                seconds = min(seconds, 0 if own is None else _STOP_POLL_SECONDS)
        ready, has_data = self._selector.wait(sockets, seconds), False
        for player, own in watched:
            if own is None or not own.keys().isdisjoint(ready):
                has_data = True
                if loss := player.driver.read(ready):
                    self._restart(player, loss)
        # Count at most one wait. Any more is time in which Python was stopped, as by Ctrl-Z.
        elapsed = min(time.monotonic() - began, self._poll_seconds)
        for player in players:
            if loss := player.driver.count_time(elapsed):
                self._restart(player, loss)
        return has_data

    def _check_alive(self, polled: Sequence[PlayerWork]) -> None:
        self._next_alive_check = time.monotonic() + self._poll_seconds
        for player in self._players:
            # With no restarts left, report a crash at once, even while another player is slow.
            is_fatal = player not in polled and self._restarts == self._max_restarts
            if (player.driver.state in BUSY or is_fatal) and (loss := player.driver.check_alive()):
                self._restart(player, loss)

    def _restart(self, player: PlayerWork, loss: PlayerLoss) -> None:
        """Replace a lost player and its task, or raise `loss` past `max_restarts`."""
        self._guard.check_open()
        index, limit = player.driver.agents.index, self._max_restarts
        if self.is_opening:
            raise loss
        self._losses += 1
        is_stop = isinstance(loss, PlayerExitedError) and not self._can_relaunch
        # The caller wants new episodes anyway, so these two losses use up no restart: one in a step
        # that a reset has replaced, and a stop of the Editor during a reset.
        if player.resets_at_tick or (is_stop and not player.is_stepping):
            logger.info("Player %d: lost before its reset, so starting a new one", index)
            player.reset_by_relaunch()
            return
        if isinstance(loss, NodeLostError):
            message = (
                f"Player {index} is being restarted elsewhere, and its episodes end as truncated."
            )
            self._warnings.once(("lost", self._losses), f"{message} {loss}")
            player.restart()
            return
        if not limit:
            advice = in_python(
                " The next reset() waits for Play. If you set max_restarts, step() waits for Play "
                "too."
            )
            raise PlayerExitedError(f"{loss}{advice}") if is_stop else loss
        if self._restarts == limit:
            raise type(loss)(f"{loss}\nAll of max_restarts={limit} are used up.")
        self._restarts += 1
        logger.info("Player %d: restart %d of %d", index, self._restarts, limit)
        self._warnings.once(
            ("restart", self._restarts),
            f"Player {index} is being restarted ({self._restarts} of max_restarts={limit}), and "
            f"its episodes end as truncated. {loss}",
        )
        player.restart()
