"""What happens at each step of one behavior's model: summaries, checkpoints, and the end."""

import time
from collections.abc import Callable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.stopping import StopRequest
from unity_gym._train.tensorboard_events import LENGTH_TAG, RETURN_TAG

_MOST_UNSAVED_SECONDS = 600


class BehaviorProgress(BaseCallback):
    """Follows one model.

    Args:
        beta: The schedule of the entropy's weight, if the model has one.
        save: Writes a checkpoint. With False, only the state that `--resume` needs.
        is_complete: Whether all models have had their steps.
    """

    model: Any

    def __init__(
        self,
        settings: BehaviorSettings,
        beta: Callable[[float], float] | None,
        stop: StopRequest,
        *,
        save: Callable[[bool], None],
        summarize: Callable[[], None],
        is_complete: Callable[[], bool],
    ) -> None:
        super().__init__()
        self.settings = settings
        self._beta, self._stop = beta, stop
        self._save, self._summarize, self._is_complete = save, summarize, is_complete
        self._saved_at = time.monotonic()
        self._episodes = self._rollout_steps = 0
        self._total_return = self._total_length = 0.0

    def _on_step(self) -> bool:
        self._stop.is_updating = False
        self._rollout_steps += 1
        if episode := self.locals["infos"][0].get("episode"):
            self._add_episode(episode["r"], episode["l"])
        steps, settings = self.num_timesteps, self.settings
        if not steps % settings.summary_freq:
            self._summarize()
            self._episodes, self._total_return, self._total_length = 0, 0.0, 0.0
        is_checkpoint = not steps % settings.steps_between_checkpoints
        if is_checkpoint or time.monotonic() > self._saved_at + _MOST_UNSAVED_SECONDS:
            self._save(is_checkpoint)
            self._saved_at = time.monotonic()
        # The Trainer would fill one more rollout. Only one that is full now gets its update.
        is_full = self._rollout_steps == getattr(self.model, "n_steps", 0)
        is_over = steps >= settings.max_steps and not is_full and self._is_complete()
        return not (is_over or self._stop.signal)

    def _on_rollout_end(self) -> None:
        self._stop.is_updating, self._rollout_steps = True, 0
        if buffer := getattr(self.model, "rollout_buffer", None):
            # Unity normalizes once. Stable-Baselines3 would do it for each minibatch.
            buffer.advantages -= buffer.advantages.mean()
            buffer.advantages /= buffer.advantages.std() + 1e-10
        if self._beta:
            self.model.ent_coef = self._beta(
                max(0, 1 - self.num_timesteps / self.settings.max_steps)
            )
            self.logger.record("Policy/Beta", self.model.ent_coef)

    def _add_episode(self, total_reward: float, length: int) -> None:
        """Log the mean since the last summary, as Unity does, and not that of 100 episodes."""
        self._episodes += 1
        self._total_return += total_reward
        self._total_length += length
        self.logger.record(RETURN_TAG, self._total_return / self._episodes)
        self.logger.record(LENGTH_TAG, self._total_length / self._episodes)
