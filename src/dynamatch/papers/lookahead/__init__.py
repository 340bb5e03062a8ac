"""Ogawa, Sakaguchi, Namiki and Ishikawa: Q-learning picks how far a slow camera looks ahead."""
