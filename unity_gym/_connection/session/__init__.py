"""One launch of one player: where it comes from, what it is told, and its ticks. Nothing waits."""

from unity_gym._connection.session.endpoints import (
    LaunchedEndpoint,
    NodeLostError,
    PlayerEndpoint,
    PlayerLoss,
)
from unity_gym._connection.session.player_settings import PlayerSettings, player_seed
from unity_gym._connection.session.session import Session
from unity_gym._connection.session.sources import PlayerSource
