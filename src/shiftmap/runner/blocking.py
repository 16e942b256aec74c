"""Running the async core from ordinary code, so that Ctrl-C and SIGTERM let it save its answers."""

import asyncio
import contextvars
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def block_on(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_a_running_loop(work)
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        return _until_terminated(work)
    return asyncio.run(work)


def _until_terminated(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` turns Ctrl-C into a cancellation. CI systems and Docker send SIGTERM."""
    terminated = threading.Event()

    async def guarded() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None

        def terminate(*_: object) -> None:
            terminated.set()
            loop.call_soon_threadsafe(task.cancel)

        signal.signal(signal.SIGTERM, terminate)
        try:
            return await work
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        if terminated.is_set():
            raise SystemExit(128 + signal.SIGTERM) from None
        raise


def _beside_a_running_loop(work: Coroutine[Any, Any, T]) -> T:
    """As in a notebook, whose own loop is busy running the cell that called us."""
    running: Future[asyncio.Task[Any]] = Future()

    async def announced() -> T:
        task = asyncio.current_task()
        assert task is not None
        running.set_result(task)
        return await work

    with ThreadPoolExecutor(1, "shiftmap-run") as thread:
        result = thread.submit(contextvars.copy_context().run, lambda: asyncio.run(announced()))
        try:
            return result.result()
        except KeyboardInterrupt:
            if not result.done():
                task = running.result()
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
