"""A predictive camera tracker, its replay on recordings, and the files that those come in."""
