"""What runs inside each Ray actor: the user's function, loaded once."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shiftmap.core.errors import Error
from shiftmap.core.target import Failure, Reply, Request
from shiftmap.targets.python.functions import Caller, load
from shiftmap.targets.spec import Spec

# Failures travel as values: Ray would wrap an exception in a traceback that is not redacted.
Failed = tuple[str, Failure, float | None]


class Worker:
    def load(
        self,
        spec: Spec,
        function: Callable[..., Any] | tuple[Path, str],
        files: Mapping[str, bytes],
    ) -> frozenset[str] | Error:
        """The parts of a request that the function takes, or why it cannot be used."""
        self._runner = asyncio.Runner()  # one loop for all calls, as async clients expect
        try:
            if isinstance(function, tuple):
                path, name = function
                function = load(f"{self._folder_with(files, path.parent) / path.name}:{name}")
            self._caller = Caller(function, spec)
        except Error as error:
            return error
        return self._caller.takes

    def _folder_with(self, files: Mapping[str, bytes], original: Path) -> Path:
        """The user's own folder, with its data files, where this machine has it; else a copy."""
        try:
            if all((original / name).read_bytes() == content for name, content in files.items()):
                return original
        except OSError:
            pass
        self._copy = TemporaryDirectory(prefix="shiftmap-")
        for name, content in files.items():
            path = Path(self._copy.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return Path(self._copy.name)

    def ask(self, request: Request) -> Reply | Failed:
        started = time.perf_counter()
        try:
            result = self._caller.bind(request)()
            if inspect.isawaitable(result):
                result = self._runner.run(_awaited(result))
            reply = self._caller.read(result)
        except (Exception, SystemExit) as cause:
            error = self._caller.explain(cause)
            return str(error), error.failure, error.retry_after
        if reply.latency is None:
            return replace(reply, latency=time.perf_counter() - started)
        return reply


async def _awaited(result: Awaitable[object]) -> object:
    return await result
