"""`UnityPolicy` with memory. Only this module needs sb3-contrib."""

from typing import Any

from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from torch import Tensor, nn

from unity_gym.sb3._backend.unity_policy import UnityPolicy


class RecurrentUnityPolicy(UnityPolicy, RecurrentActorCriticPolicy):
    """`UnityPolicy` with an LSTM, for RecurrentPPO.

    Args:
        *args: The spaces and the learning rate, as for `UnityPolicy`.
        lstm_hidden_size: The size of the LSTM. Unity's `memory_size` is twice this number.
        **kwargs: The arguments of `UnityPolicy` and of sb3-contrib's `RecurrentActorCriticPolicy`.
    """

    def __init__(self, *args: Any, lstm_hidden_size: int = 64, **kwargs: Any) -> None:
        super().__init__(*args, lstm_hidden_size=lstm_hidden_size, **kwargs)

    @staticmethod
    def _process_sequence(
        features: Tensor, lstm_states: tuple[Tensor, Tensor], episode_starts: Tensor, lstm: nn.LSTM
    ) -> tuple[Tensor, Any]:
        # The stock method goes step by step if any episode starts. But the buffer begins a new
        # sequence at each start, so one call is enough.
        hidden, cell = lstm_states
        starts = episode_starts.reshape(hidden.shape[1], -1)
        if starts.shape[1] > 1 and starts[:, 1:].any():
            stock = RecurrentActorCriticPolicy._process_sequence
            return stock(features, lstm_states, episode_starts, lstm)
        kept = 1.0 - starts[:, :1]
        steps = features.reshape(*starts.shape, -1).transpose(0, 1)
        outputs, states = lstm(steps, (hidden * kept, cell * kept))
        return outputs.transpose(0, 1).flatten(0, 1), states

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            **super()._get_constructor_parameters(),
            "lstm_hidden_size": self.lstm_actor.hidden_size,
            "n_lstm_layers": self.lstm_actor.num_layers,
            "shared_lstm": self.shared_lstm,
            "enable_critic_lstm": self.enable_critic_lstm,
            "lstm_kwargs": self.lstm_kwargs,
        }


RecurrentUnityPolicy.__module__ = "unity_gym.sb3"  # which archives name
