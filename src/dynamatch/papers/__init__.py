"""The two published experiments: each runs many seeds and judges its paper's claims by the data."""
