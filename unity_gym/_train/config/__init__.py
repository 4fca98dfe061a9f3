"""The config file of `mlagents-learn`: its keys, its checks, and the flags that override it."""
