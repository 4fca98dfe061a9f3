"""Merges a behavior's settings into `default_settings`, as `mlagents-learn` does.

The defaults are completed first. So a behavior that names only `curiosity` keeps `extrinsic`, and
one that sets `learning_rate_schedule` or `save_steps` keeps the `beta_schedule` or `team_change`
of the defaults.
"""

from typing import Any

from unity_gym._train.config.keys import BehaviorSettings

# A heading with nothing under it changes nothing. Any other null undoes what the defaults say.
_HEADINGS = {
    (),
    ("hyperparameters",),
    ("network_settings",),
    ("reward_signals",),
    ("reward_signals", "extrinsic"),
}
_KEYS_OF_ALL_TRAINERS = {"batch_size", "buffer_size", "learning_rate", "learning_rate_schedule"}


def with_defaults(defaults: dict[str, Any], behaviors: dict[str, Any]) -> dict[str, Any]:
    """Return each behavior's keys on top of the defaults. Both are as the file has them.

    Raises:
        pydantic.ValidationError: The defaults have wrong values.
    """
    settings = BehaviorSettings.model_validate(defaults)
    complete = settings.model_dump()
    if (signals := defaults.get("reward_signals")) and "extrinsic" not in signals:
        del complete["reward_signals"]["extrinsic"]  # a behavior that names it gets its strength
    # Unity refuses SAC beside defaults for PPO, and the reverse. Here they share what they can.
    shared = settings.hyperparameters.model_fields_set & _KEYS_OF_ALL_TRAINERS
    for_others = complete | {"hyperparameters": {k: complete["hyperparameters"][k] for k in shared}}

    def has_other_keys(own: Any) -> bool:
        kind = own.get("trainer_type", settings.trainer_type) if isinstance(own, dict) else None
        return bool(own) and (kind == "sac") != (settings.trainer_type == "sac")

    return {
        name: _merged(for_others if has_other_keys(own) else complete, own, ())
        for name, own in behaviors.items()
    }


def _merged(defaults: Any, own: Any, place: tuple[str, ...]) -> Any:
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {k: _merged(defaults.get(k), v, (*place, k)) for k, v in own.items()}
    return defaults if own is None and place in _HEADINGS else own
