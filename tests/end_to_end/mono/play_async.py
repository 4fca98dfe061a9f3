"""Random play on a `UnityAsyncEnv`, with kills and resets, written down as each player's runs."""

import os
import signal
import time
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from tests.end_to_end.mono.journal import same_observation, sensors_of
from tests.end_to_end.mono.play import random_action, row_of
from tests.end_to_end.mono.ticks import Row, Run, difference, in_order


class PlayerJournal:
    """What one player has shown. It also checks what has no counterpart in the scene's account."""

    def __init__(self):
        self.runs = [Run(launch=0)]
        self.in_flight = False
        self._open = {}  # each open episode's latest decision, by slot
        self._cut = None  # the same, of a player that was killed
        self._repeated = None  # the decisions that a reset has left standing

    def received(self, rows, restart_ends):
        cut, self._cut = self._cut or {}, None
        assert sorted(end.slot for end in restart_ends) == sorted(cut)
        for end in restart_ends:
            last = cut[end.slot]
            assert (end.behavior, end.team, end.group) == (last.behavior, last.team, last.group)
            assert (end.ending, end.reward, end.group_reward) == ("truncated", 0, 0)
            assert same_observation(end.observation, last.observation)
        assert rows, "a player that has nothing is not to be shown"
        ticks, repeated, self._repeated = self.runs[-1].ticks, self._repeated, None
        if repeated:
            for row, before in zip(rows, repeated, strict=True):
                assert not difference(row, before, may_lack_action=False)
                assert (row.slot, row.group) == (before.slot, before.group)
            ticks[-1][-len(rows) :] = rows
        else:
            ticks.append(rows)
        for row in rows:
            self._open.pop(row.slot, None)
            if not row.ending:
                self._open[row.slot] = row
        self.in_flight = False

    def restarted(self):
        self._cut = self._open
        self.runs[-1].killed = True
        self._begin_run(relaunches=True)

    def reset(self, relaunches):
        run = self.runs[-1]
        has_acted = any(row.action or not row.starts for row in self._open.values())
        is_played = len(run.ticks) > 1 or (run.ticks and self._is_after_a_restart())
        if is_played and not (relaunches or self.in_flight or has_acted):
            self._repeated = list(self._open.values())  # Unity restarts the agents by itself
        else:
            self._begin_run(relaunches)
        self.in_flight = True

    def _is_after_a_restart(self):
        return len(self.runs) > 1 and self.runs[-2].killed

    def _begin_run(self, relaunches):
        self.runs[-1].cut_in_flight = self.in_flight
        self.runs.append(Run(self.runs[-1].launch + relaunches))
        self._open = {}


class AsyncPlay:
    """Drives an env on a `RecordedBuild`. `warned` is the list that gets the env's warnings."""

    def __init__(self, env, build, warned):
        self.journals = [PlayerJournal() for _ in range(env.num_processes)]
        self._env, self._build, self._warned = env, build, warned
        self._rng = np.random.default_rng(0)
        self._owners = {}  # the player of each slot and group
        self._decisions, self._heard = {}, set()
        env.async_reset()

    def play(self, ticks):
        """Go on until each player has shown that many more, and stop after a `recv`."""
        counts = Counter(self.recv())
        while min(counts[player] for player in range(len(self.journals))) < ticks:
            self.send()
            if min(counts[player] for player in self._heard) > 2 * ticks:
                time.sleep(0.01)  # leaves the CPU to a player that is starting
            counts.update(self.recv())

    def recv(self):
        """Return the players that were heard."""
        batches = self._env.recv()
        self._note_restarts()
        rows, restart_ends, self._decisions = defaultdict(list), defaultdict(list), {}
        for name, batch in batches.items():
            assert batch.players.tolist() == sorted(batch.players)
            for index, player in enumerate(batch.ended.players.tolist()):
                kept_in = restart_ends if batch.ended.restarted[index] else rows
                kept_in[player].append(self._end(name, batch.ended, index))
            self._decisions[name] = [self._decision(name, batch, i) for i in range(len(batch))]
            for player, row in zip(batch.players.tolist(), self._decisions[name], strict=True):
                rows[player].append(row)
        self._heard = rows.keys() | restart_ends.keys()
        assert len(self._heard) >= self._env.min_players
        for player in self._heard:
            self.journals[player].received(in_order(rows[player]), restart_ends[player])
        return self._heard

    def send(self):
        actions = {}
        for name, rows in self._decisions.items():
            space, given = self._env.action_spaces[name], []
            for row in rows:
                action, row.action = random_action(space, self._rng)
                given.append(action)
            if rows:
                actions[name] = concatenate(space, given, create_empty_array(space, len(rows)))
        self._env.send(actions)
        for player in self._heard:
            self.journals[player].in_flight = True

    def reset(self, seed=None):
        self._env.async_reset(seed)
        for journal in self.journals:
            journal.reset(relaunches=seed is not None)

    def kill(self, player):
        os.kill(self._build.launches(player)[-1].pid, signal.SIGKILL)

    def close(self):
        self._env.close()
        for journal in self.journals:
            journal.runs[-1].cut_in_flight = journal.in_flight

    def _note_restarts(self):
        while self._warned:
            _, player, *words = str(self._warned.pop(0).message).split()
            assert words[:3] == ["is", "being", "restarted"]
            self.journals[int(player)].restarted()

    def _decision(self, name, batch, index):
        mask = tuple(batch.masks[index].tolist())
        return replace(self._row(name, batch, index), mask=mask, starts=batch.episode_starts[index])

    def _end(self, name, ended, index):
        assert ended.terminated[index] != ended.truncated[index]
        ending = "truncated" if ended.truncated[index] else "terminated"
        return replace(self._row(name, ended, index), ending=ending)

    def _row(self, name, batch, index):
        observation = row_of(batch.observations, index)
        assert observation in self._env.observation_spaces[name]
        player, slot, group = batch.players[index], batch.slots[index], batch.groups[index]
        assert self._owners.setdefault(("slot", slot), player) == player
        assert not group or self._owners.setdefault(("group", group), player) == player
        return Row(
            behavior=name,
            team=batch.teams[index],
            ending=None,
            observation=sensors_of(observation),
            mask=(),
            reward=batch.rewards[index],
            group_reward=batch.group_rewards[index],
            starts=False,
            slot=slot,
            group=group,
        )
