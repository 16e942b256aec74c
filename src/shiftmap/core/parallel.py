"""Work on batches in threads. Polars releases the GIL, but runs one text expression on one core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import polars as pl

# Below this, the fixed cost of splitting work outweighs giving another core a share.
FEWEST_ROWS_FOR_A_THREAD = 4_000

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def in_threads(work: Callable[[_In], _Out], batches: Iterable[_In]) -> Iterator[_Out]:
    """Map work over batches, in order. Unlike `Executor.map`, read few ahead, to bound memory."""
    rest = iter(batches)
    first = list(islice(rest, 2))
    if len(first) < 2:  # a new thread would cost more than a small batch does
        yield from map(work, first)
        return
    threads = pl.thread_pool_size()
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[_Out]] = deque()
        for batch in chain(first, rest):
            pending.append(pool.submit(work, batch))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_background(work: Callable[[], _Out], rows: int) -> Callable[[], _Out]:
    """Start work on this many rows, if they are worth a thread. Call the result for its value."""
    if rows < FEWEST_ROWS_FOR_A_THREAD:
        return work
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
