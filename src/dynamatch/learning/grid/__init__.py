"""The plain table of Kawamura et al.: equal divisions, which the user refines."""
