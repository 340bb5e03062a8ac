"""Predictive control of an identified plant, and PID tuning to set beside it.

The routines that make up a step use only numbers, loops and indexing, because `export` translates their
source into C and into plain Python.
"""
