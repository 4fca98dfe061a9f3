"""One log level for unity_gym and for the loggers that `get_logger` returns."""

import logging
from logging import CRITICAL, DEBUG, ERROR, FATAL, INFO, NOTSET, WARNING

from unity_gym._reporting import logger

__all__ = [
    "CRITICAL",
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "NOTSET",
    "WARNING",
    "get_logger",
    "set_log_level",
]

_loggers = {logger}


def get_logger(name: str) -> logging.Logger:
    """Return the logger of that name, set up to print and to follow `set_log_level`."""
    named = logging.getLogger(name)
    if not named.hasHandlers():
        named.addHandler(logging.StreamHandler())
    named.setLevel(logger.level)
    _loggers.add(named)
    return named


def set_log_level(log_level: int) -> None:
    """Set the level of unity_gym's log, and of every logger from `get_logger`."""
    get_logger(logger.name)
    for each in _loggers:
        each.setLevel(log_level)
