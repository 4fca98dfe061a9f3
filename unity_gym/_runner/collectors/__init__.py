"""What a step holds, for each kind of env. A collector makes it of ticks, and does no I/O."""
