"""A training run, made from the config file of `mlagents-learn`. It needs the `train` extra."""
