"""The search for a small tree: imitate the agent, and then improve on the return."""
