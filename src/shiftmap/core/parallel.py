"""Work on batches in threads. Polars releases the GIL, but runs one text expression on one core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def in_threads(work: Callable[[_In], _Out], batches: Iterable[_In]) -> Iterator[_Out]:
    """Results in order. Unlike `Executor.map` it reads few batches ahead, which bounds memory."""
    threads = pl.thread_pool_size()
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[_Out]] = deque()
        for batch in batches:
            pending.append(pool.submit(work, batch))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_background(work: Callable[[], _Out]) -> Future[_Out]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future
