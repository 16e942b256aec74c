"""Running blocking calls beside the event loop.

The standard executors cap their threads below a run's concurrency, and join them at exit, so one
call that hangs would make Ctrl-C hang too.
"""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple[Future[Any], contextvars.Context, Callable[[], Any]]


class Threads:
    """Daemon threads, one for each call in progress, used again when idle."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    async def run(self, function: Callable[[], T]) -> T:
        future: Future[T] = Future()
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="shiftmap-call", daemon=True).start()
        self._jobs.put((future, contextvars.copy_context(), function))
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            future, context, function = job
            if not future.set_running_or_notify_cancel():
                self._idle.release()
                continue
            try:
                result = context.run(function)
            except BaseException as error:
                self._idle.release()
                # asyncio cannot deliver StopIteration: the caller would wait for ever.
                stopped = isinstance(error, StopIteration)
                future.set_exception(RuntimeError("raised StopIteration") if stopped else error)
            else:
                self._idle.release()
                future.set_result(result)
        self._jobs.put(None)  # for the next thread
