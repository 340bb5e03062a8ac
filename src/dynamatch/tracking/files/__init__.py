"""Recorded tracks: from a text file to times and positions. `reading` is the way in."""
