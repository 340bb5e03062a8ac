"""What learners that replay share: the buffer of steps, the hold and time constant, and when to explore."""
