"""Running the async core from ordinary code, so that a signal to stop lets it save its answers."""

import asyncio
import contextvars
import math
import os
import select
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

# A second signal abandons the calls in flight. But a wrapper such as `timeout` delivers one twice,
# to the process and to its group, so another within this many seconds is the same one.
ECHO = 0.5


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, from any thread, whether or not a loop is running there."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(work)
    if threading.current_thread() is threading.main_thread():
        return _run_until_signalled(work)
    return asyncio.run(work)


def _run_until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """Run it, and cancel it on a signal to stop.

    `asyncio.run` does so only for Ctrl-C. CI systems and Docker send SIGTERM, and a terminal that
    closes sends SIGHUP.
    """
    received: list[int] = []
    # Putting its own handler back, `asyncio.run` takes the task's repr, which would draw a report.
    results: list[T] = []

    async def guarded() -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None

        def terminate(number: int, _: object) -> None:
            received.append(number)
            loop.call_soon_threadsafe(task.cancel)

        def hang_up(number: int, frame: object) -> None:
            _silence_closed_streams()
            # The shell and the kernel may each send one, and neither asks to abandon calls.
            if not (received or task.cancelling()):
                terminate(number, frame)

        with ExitStack() as handlers:
            if callable(interrupt := signal.getsignal(signal.SIGINT)):
                handlers.enter_context(_handling(signal.SIGINT, interrupt))
            if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
                handlers.enter_context(_handling(signal.SIGTERM, terminate))
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
                handlers.enter_context(_handling(signal.SIGHUP, hang_up))
            results.append(await work)

    try:
        asyncio.run(guarded())
        return results[0]
    except asyncio.CancelledError:
        if received:
            raise SystemExit(128 + received[0]) from None
        raise


def _silence_closed_streams() -> None:
    """Discard output to a closed terminal: a target that prints would raise, losing its answer."""
    streams = select.poll()
    for descriptor in (1, 2):
        streams.register(descriptor, select.POLLERR | select.POLLHUP)
    for descriptor, _ in streams.poll(0):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextmanager
def _handling(number: signal.Signals, handler: Callable[..., Any]) -> Iterator[None]:
    heard = -math.inf

    def unless_an_echo(*arguments: object) -> None:
        nonlocal heard
        if time.monotonic() - heard > ECHO:
            heard = time.monotonic()
            handler(*arguments)

    previous = signal.signal(number, unless_an_echo)
    try:
        yield
    finally:
        signal.signal(number, previous)


def _run_in_thread(work: Coroutine[Any, Any, T]) -> T:
    """Run it in a thread, as a notebook's own loop is busy with the cell that called us."""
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
