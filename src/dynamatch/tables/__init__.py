"""Delimited text as people save it, for tracks and logs alike."""
