"""One loop for all players, and the collectors that make steps of what they send.

`pool` takes the caller's calls, and `loop` waits for a `driver` of each player. The other modules
do no I/O.
"""
