import os
from pathlib import Path

import platformdirs
from hypothesis import settings

# Numba's cache does not record whether bounds were checked, so checked code gets a cache of its own.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
_cache = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("dynamatch"))
os.environ["NUMBA_CACHE_DIR"] = str(_cache if _cache.name == "checked" else _cache / "checked")
os.environ["SDL_VIDEODRIVER"] = "dummy"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
