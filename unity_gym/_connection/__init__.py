"""One player, from its process to its ticks. Nothing here knows of episodes or of other players."""
