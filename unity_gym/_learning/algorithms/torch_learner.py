"""What PPO, MA-POCA and SAC have in common: acting, counting, and their state."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unity_gym._learning.actor_policy import ActorPolicy, as_tensors
from unity_gym._learning.adam import Adam
from unity_gym._learning.learner import Choice, Decisions, Learner, Policy, Transitions
from unity_gym._learning.networks import Actor, NetworkSpec
from unity_gym._learning.rewards.cloner import ActorCloner
from unity_gym._learning.rewards.cloning import BehavioralCloning
from unity_gym._learning.rewards.signals import LearnedSignal, RewardSignals, StepBatch
from unity_gym._learning.row_table import join_rows, take_rows, with_room
from unity_gym._learning.summary_values import MeanValues
from unity_gym._ticks import Observations

Schedule: TypeAlias = Literal["constant", "linear"]
LAST_LEARNING_RATE = 1e-10  # where Unity's linear schedule ends
_MOST_UNSEEN_ROWS = 256


@dataclass(frozen=True, kw_only=True)
class LearnerSetup:
    """What every algorithm is given, beside its hyperparameters. Names are a config's keys.

    Attributes:
        sequence_length: 1 if there is no memory.
        threaded: Whether the players go on during an update. They then lag one update behind.
        seed: For actions and updates. The first weights come from torch's own generator.
    """

    spec: NetworkSpec
    signals: RewardSignals
    cloning: BehavioralCloning | None
    max_steps: int
    time_horizon: int
    sequence_length: int
    deterministic: bool
    threaded: bool
    seed: int
    device: torch.device


class TorchLearner(Learner):
    """Learns from exactly `max_steps` transitions, and then only plays.

    Attributes:
        networks: All its weights. The policy is `actor`. A layer that is called `heads` has the
            outputs of each reward signal together, in the signals' order.
        cloner: What teaches it a demonstration's actions, if anything does.
        values: What goes into the next summary.
        has_updated: Whether it has made an update since it was created.
    """

    def __init__(self, setup: LearnerSetup, networks: nn.Module) -> None:
        self.setup, self.signals, self.networks = setup, setup.signals, networks.to(setup.device)
        assert isinstance(networks.actor, Actor)
        self.actor, self.memory_size = networks.actor, setup.spec.memory_size
        self.values, self.has_updated = MeanValues(), False
        self._optimizer = Adam(networks.named_parameters())
        # Not torch's own generator, which other threads draw from while an update is made.
        self._update_generator = torch.Generator(setup.device)
        for signal in self.signals.learned.values():
            signal.network.generator = self._update_generator
        self.cloner = setup.cloning and ActorCloner(
            setup.cloning, self.actor, setup.sequence_length, self._update_generator
        )
        self._generator = torch.Generator(setup.device).manual_seed(setup.seed)
        self._random = np.random.default_rng(setup.seed)
        self._play_with(self.actor)
        self._steps = 0
        owners: list[Actor | LearnedSignal] = [self.actor, *self.signals.learned.values()]
        self._normalizes = any(each.normalizer.moments for each in owners)
        self._unseen, self._unseen_rows = list[Observations](), 0  # by the normalizers
        self._signal_returns = np.zeros((0, len(self.signals.names)))  # by episode

    @property
    def steps(self) -> int:
        return self._steps

    @property
    def max_steps(self) -> int:
        return self.setup.max_steps

    @property
    def has_diverged(self) -> bool:
        """Whether a weight is no longer a finite number."""
        modules = self.networks, *self.signals.learned.values()
        return not all(t.isfinite().all() for each in modules for t in each.state_dict().values())

    def act(self, decisions: Decisions) -> Choice:
        return self._policy.act(decisions)

    def snapshot(self) -> Policy:
        return self._policy.frozen()

    def take(self, transitions: Transitions) -> None:
        if (left := self.max_steps - self._steps) <= 0:
            return
        if transitions.size > left:
            transitions = take_rows(transitions, slice(left))
        self._steps += transitions.size
        if self._normalizes:
            self._unseen.append(transitions.decisions.sensors)
            self._unseen_rows += transitions.size
            # A few more rows hardly move the means, and each call costs as much as the actor's.
            if self._unseen_rows >= min(_MOST_UNSEEN_ROWS, self._steps / 16) or self.is_done:
                self._update_normalizers()
        self._learn(transitions)

    def weights(self) -> dict[str, Any]:
        """Return the networks, with the data that describes them."""
        return {
            "spec": self.setup.spec.to_dict(),
            "value_names": list(self.signals.names),
            "weights": self.networks.state_dict(),
        }

    def load_weights(self, saved: Mapping[str, Any]) -> list[str]:
        """Take the tensors of `weights` that fit, and return the names of those that stay new."""
        new = []
        for name, own in self.networks.state_dict().items():
            given = saved["weights"].get(name)
            if given is not None and "heads" in name.split("."):
                given = self._with_own_heads(own, given, saved["value_names"])
            if given is not None and given.shape == own.shape:
                own.copy_(given)
            else:
                new.append(name)
        return new

    def state(self) -> dict[str, Any]:
        return self.weights() | {
            "steps": self._steps,
            "optimizer": self._optimizer.state(),
            "signals": self.signals.state(),
            "cloning": self.cloner.optimizer.state() if self.cloner else {},
        }

    def load_state(self, state: Mapping[str, Any]) -> None:
        self.load_weights(state)
        self._steps = state["steps"]
        self._optimizer.load_state(state["optimizer"])
        self.signals.load_state(state["signals"])
        if self.cloner:
            self.cloner.optimizer.load_state(state["cloning"])

    def learn_meanwhile(self) -> None:
        """Use the time in which the players step, if the learner is `threaded`."""

    def catch_up(self) -> None:
        """Complete the update that a `threaded` learner has begun, or has put off."""

    @abstractmethod
    def _learn(self, transitions: Transitions) -> None:
        """Store transitions that `steps` has counted, and update if that is due."""

    def _play_with(self, actor: Actor) -> None:
        self._policy = ActorPolicy(actor, self._generator, self.setup.deterministic)

    def _begin_update(self) -> None:
        self._update_generator.manual_seed(int(self._random.integers(2**63)))
        self.has_updated = True

    def _update_normalizers(self) -> None:
        sensors = self._tensors(join_rows(self._unseen))
        self._unseen, self._unseen_rows = [], 0
        self.actor.update_normalizer(sensors)
        self.signals.observe(sensors)

    def _tensors(self, arrays: Any) -> Any:
        return as_tensors(arrays, self.setup.device)

    def _scheduled(self, schedule: Schedule, first: float, last: float) -> float:
        return first + (last - first) * self.progress if schedule == "linear" else first

    def _signal_rewards(self, transitions: Transitions, game: NDArray[Any]) -> NDArray[np.float32]:
        """Return each signal's rewards, and report their sums over the episodes that end."""
        decisions, choice, is_last = transitions.decisions, transitions.choice, transitions.is_last
        steps = None
        if self.signals.learned:
            actions = choice.continuous, choice.discrete.astype(np.int64)
            arrays = decisions.sensors, *actions, transitions.terminated, transitions.next_sensors
            steps = StepBatch(*self._tensors(arrays))
        rewards = self.signals.rewards(game, steps)
        episodes = decisions.episodes
        sums = self._signal_returns = with_room(self._signal_returns, episodes.max() + 1)
        sums[episodes] = sums[episodes] * (decisions.steps > 0)[:, None] + rewards
        if len(ended := episodes[is_last]):
            self._report_heads("Reward", sums[ended])
        return rewards

    def _report_heads(self, what: str, rows: NDArray[Any]) -> None:
        for name, total in zip(self.signals.names, rows.sum(0).tolist(), strict=True):
            self.values.add(f"Policy/{name.capitalize()} {what}", total, len(rows))

    def _with_own_heads(self, own: Tensor, given: Tensor, given_names: list[str]) -> Tensor | None:
        """Return a layer of heads in which each signal that had one has kept its rows."""
        names = self.signals.names
        heads = dict(zip(names, own.cpu().chunk(len(names)), strict=True))
        saved = dict(zip(given_names, given.chunk(len(given_names)), strict=True))
        if saved[given_names[0]].shape != heads[names[0]].shape:
            return None
        return torch.cat([saved.get(name, head).cpu() for name, head in heads.items()])
