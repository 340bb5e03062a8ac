"""Controllers as text: C, Python and plain rules."""
