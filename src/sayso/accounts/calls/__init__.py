"""Live calls. `records` is what every worker can know of one, and `listening` is the work of the one that hears it."""
