"""Exports are translated from the source of the library's own step, so they cannot drift from it."""
