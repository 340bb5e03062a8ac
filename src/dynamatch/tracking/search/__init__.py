"""What the camera does while it cannot see the target. Time is counted in frames throughout."""
