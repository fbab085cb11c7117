"""Runs independent jobs on all cores, or on a Dask cluster, with the same results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import joblib

from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent

T = TypeVar("T")
Sweep = Callable[..., list[Any]]
"""`sweep` with its workers, cluster and progress filled in."""
CONNECT_S = 10


def sweep(
    function: Callable[..., T],
    jobs: Iterable[tuple[Any, ...]],
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
    stage: str = "Running",
) -> list[T]:
    """`[function(*job) for job in jobs]`, in parallel. Each job must carry its own seed.

    Args:
        workers: Local processes; by default one per core. With 1, jobs run in this process.
        cluster: The address of a Dask scheduler whose workers have lvs_ros installed.
    """
    jobs = list(jobs)
    progress(stage, 0.0)
    results = []
    with ExitStack() as stack:
        if cluster:
            outcomes = _on_cluster(function, jobs, cluster, stack)
        else:
            count = max(1, min(workers or joblib.cpu_count(), len(jobs)))
            parallel = joblib.Parallel(count, return_as="generator", max_nbytes=None)
            outcomes = parallel(joblib.delayed(_alone)(function, job) for job in jobs)
        for result in outcomes:
            results.append(result)
            progress(stage, len(results) / len(jobs))
    return results


def _alone(function: Callable[..., T], job: tuple[Any, ...]) -> T:
    """Run on one thread, since the order in which threads add up changes the last digits."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return function(*job)


def _on_cluster(
    function: Callable[..., T], jobs: list[tuple[Any, ...]], address: str, stack: ExitStack
) -> Iterator[T]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A cluster needs Dask: pip install 'lvs_ros[cluster]'.") from error
    try:
        client = stack.enter_context(Client(address, timeout=CONNECT_S, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    # A partial hides the arguments from Dask, which would search them for its own task tuples.
    futures = [client.submit(partial(_alone, function, job), pure=False) for job in jobs]
    return (future.result() for future in futures)
