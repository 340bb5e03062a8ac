"""The two papers' tasks, as Gymnasium environments."""
