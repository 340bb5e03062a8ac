"""Where runs happen. Each function yields a run's number and result as it finishes."""

import queue
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import loky

from dynamatch.errors import InputError
from dynamatch.sweeps.job import Result, failure, run_job
from dynamatch.sweeps.plan import Plan

Jobs = Mapping[int, tuple[int, dict[str, Any]]]

_DIED = "its process died"
_IDLE_SECONDS = 5  # A worker whose sweep was killed leaves after this.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_locally(plan: Plan, jobs: Jobs, workers: int | None) -> Generator[tuple[int, Result]]:
    """On this machine's cores. Each worker has a pool to itself, since a crash breaks every run in a pool."""
    count = min(len(jobs), workers or loky.cpu_count())
    pools: list[Any] = []
    idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def add_pool() -> None:
        pools.append(loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ONE_THREAD))
        idle.put(pools[-1])

    def run(number: int) -> tuple[int, Result]:
        pool = idle.get()
        try:
            return number, pool.submit(run_job, plan, *jobs[number]).result()
        except loky.BrokenProcessPool:
            pool = None
            return number, failure(_DIED)
        finally:
            idle.put(pool) if pool else add_pool()

    for _ in range(count):
        add_pool()
    threads = ThreadPoolExecutor(count)
    try:
        for future in as_completed([threads.submit(run, number) for number in jobs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def run_on_dask(plan: Plan, jobs: Jobs, address: str) -> Generator[tuple[int, Result]]:
    """On a Dask cluster, whose scheduler reruns the work of a worker that is lost."""
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: install dynamatch with its extra, [dask]") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address}: start one with `dask scheduler` ({error})"
        ) from None
    with client:
        numbers = {client.submit(run_job, plan, *job, pure=False): number for number, job in jobs.items()}
        for future in distributed.as_completed(numbers, loop=client.loop):
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = failure(_DIED)
            except Exception as error:  # `run_job` raises nothing, so the cluster is at fault.
                raise InputError(
                    f"the cluster at {address} failed ({error!r}). Check that it is up and that its workers "
                    "have this release of dynamatch, then run the sweep again to resume it"
                ) from error
            yield numbers[future], result
