"""Kawamura et al.: a robot goes on learning to score while its state space is refined."""
