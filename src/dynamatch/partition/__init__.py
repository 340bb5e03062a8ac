"""Binary trees in flat arrays: locate, split, inherit."""
