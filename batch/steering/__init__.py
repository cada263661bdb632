"""Learning how a machine steers, and choosing how to steer it."""
