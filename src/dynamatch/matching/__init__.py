"""Dynamics matching: choose the settings of a real-time loop from its measured cost and time."""
