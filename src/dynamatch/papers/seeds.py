"""Running one function for many seeds, on every core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import loky

Result = TypeVar("Result")


def run_seeds(
    run: Callable[[int], Result], seeds: Sequence[int], finished: Callable[[], object]
) -> list[Result]:
    """The results in the order of the seeds. Threads suffice, because kernels release the GIL."""
    results = []
    with ThreadPoolExecutor(loky.cpu_count()) as pool:
        try:
            for result in pool.map(run, seeds):
                results.append(result)
                finished()
        finally:
            pool.shutdown(cancel_futures=True)  # After Ctrl-C, wait only for the runs under way.
    return results
