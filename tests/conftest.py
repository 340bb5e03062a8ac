import os

from hypothesis import settings

# Kernels ship without bounds checks. Set NUMBA_BOUNDSCHECK=0 to test them so.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ["SDL_VIDEODRIVER"] = "dummy"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
