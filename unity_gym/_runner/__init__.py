"""One loop for all players, and the collectors that make steps of what they send.

`pool` runs the loop over a `driver` for each player. The other modules do no I/O.
"""
