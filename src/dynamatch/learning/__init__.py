"""Q-learning that discounts by elapsed time, and the drivers that feed it."""
