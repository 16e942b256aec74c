"""A Python target on Ray actors. Each loads the function once and answers one call at a time."""

import asyncio
import inspect
import math
import os
import socket
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit
from weakref import WeakSet

from shiftmap.core.errors import Error, import_extra
from shiftmap.core.target import CallError, Failure, Reply, Request, TargetInputs
from shiftmap.targets.failures import classify_error
from shiftmap.targets.python.functions import FunctionCaller, PythonTarget, load_target_function
from shiftmap.targets.python.loading import split_reference
from shiftmap.targets.redact import find_url_secrets, hide_in_url
from shiftmap.targets.spec import TargetSpec

LOCAL = "local"
_CONNECT_SECONDS = 10
_QUIET = {"logging_level": "ERROR", "log_to_driver": False}
# A machine can be lost while a model loads; three in a row means that loading is what kills it.
LOAD_ATTEMPTS = 3

# The targets that are made and not yet finished. They divide the cluster between them: if the
# first version took every CPU, the second would wait for ever.
_sharing: "WeakSet[ClusterFunction]" = WeakSet()
_users: list[str] = []  # the address, once for each target, while the connection is ours

# Failures travel as values: Ray would wrap an exception in a traceback that is not redacted.
_Failed = tuple[str, Failure, float | None]


class ClusterFunction(PythonTarget):
    """A function that runs on Ray actors, which are replaced when they die or hang."""

    capacity = 0  # how many calls it can answer at once, while it is entered

    def __init__(self, spec: TargetSpec, function: Callable[..., Any] | None = None) -> None:
        super().__init__(spec, function)
        self._source = split_reference(spec.model) if function is None else function
        self._address = spec.settings.ray or LOCAL
        cpus = 1.0 if spec.settings.cpus is None else spec.settings.cpus
        self._needs = {"CPU": cpus, "GPU": spec.settings.gpus or 0.0}
        _sharing.add(self)

    async def open(self, resources: AsyncExitStack) -> None:
        _sharing.add(self)
        resources.callback(_sharing.discard, self)
        self._ray = resources.enter_context(connect_to_ray(self._address))
        self._idle: asyncio.Queue[Any] = asyncio.Queue()  # actors, or the Error that ends the run
        self._actors: set[Any] = set()
        self._starting: set[asyncio.Task[None]] = set()
        resources.push_async_callback(self._stop)
        self.capacity = self._count_actors()
        for _ in range(self.capacity):
            self._start_actor()
        # The first one shows that the function loads; the rest join as the cluster makes room.
        if isinstance(first := await self._idle.get(), Error):
            raise first
        self._idle.put_nowait(first)

    async def ask(self, request: Request) -> Reply:
        actor = await self._idle.get()
        if isinstance(actor, Error):
            self._idle.put_nowait(actor)
            raise CallError(str(actor), "fatal")
        try:
            result: Reply | _Failed = await actor.ask.remote(request)
        except BaseException as cause:
            # Dead, or still busy with a call that timed out: a new actor takes its place.
            self._kill(actor)
            if self.capacity:
                self._start_actor()
            if isinstance(cause, Exception):
                message = f"a Ray worker was lost ({type(cause).__name__})"
                raise CallError(message, "transient") from None
            raise
        self._idle.put_nowait(actor)
        if isinstance(result, Reply):
            return result
        raise CallError(*result)

    def _count_actors(self) -> int:
        asked = self.spec.settings.actors
        room = sum(
            self._count_fitting(node["Resources"]) for node in self._ray.nodes() if node["Alive"]
        )
        total = self._ray.cluster_resources()
        taken = {
            kind: sum(target.capacity * target._needs[kind] for target in _sharing)
            for kind in self._needs
        }
        left = min(
            room, self._count_fitting({kind: total.get(kind, 0) - taken[kind] for kind in taken})
        )
        # A cluster that scales up may have no room until actors are asked for.
        if asked and (asked <= left or self._address != LOCAL):
            return asked
        if left and not asked:
            return max(1, left // sum(not target.capacity for target in _sharing))
        raise Error(
            f"the cluster has room for {left} actors of "
            f"{self._needs['CPU']:g} CPUs and {self._needs['GPU']:g} GPUs",
            place=self.spec.name,
            found=f"{total.get('CPU', 0):g} CPUs and {total.get('GPU', 0):g} GPUs, for all targets",
            fix="lower actors, cpus or gpus in the target; fractions such as gpus=0.5 will do",
        )

    def _count_fitting(self, resources: Mapping[str, float]) -> int:
        needs = {kind: need for kind, need in self._needs.items() if need} or {"CPU": 1.0}
        fits = min(resources.get(kind, 0) / need for kind, need in needs.items())
        return max(0, math.floor(fits + 1e-6))

    def _start_actor(self) -> None:
        task = asyncio.create_task(self._load())
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)

    async def _load(self) -> None:
        """Start an actor apart from any call, so that loading never counts towards a time-out."""
        for _ in range(LOAD_ATTEMPTS):
            actor = None
            try:
                options = {"num_cpus": self._needs["CPU"], "num_gpus": self._needs["GPU"]}
                actor = self._ray.remote(**options)(RayWorker).remote()
                self._actors.add(actor)
                loaded = await actor.load.remote(self.spec, self._source, self.files)
            except Exception as cause:
                self._kill(actor)
                loaded = Error(
                    f"cannot load it on a Ray worker: {classify_error(cause)}",
                    place=self.spec.name,
                    fix="give every machine shiftmap, the function's packages and enough memory",
                )
            else:
                break
        if not isinstance(loaded, Error):
            self.inputs = loaded
        self._idle.put_nowait(loaded if isinstance(loaded, Error) else actor)

    def _kill(self, actor: Any) -> None:
        if actor in self._actors:
            self._actors.remove(actor)
            self._ray.kill(actor)

    async def _stop(self) -> None:
        self.capacity = 0
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        for actor in list(self._actors):
            self._kill(actor)


class RayWorker:
    """What runs inside each actor: the user's function, loaded once."""

    def load(
        self,
        spec: TargetSpec,
        function: Callable[..., Any] | tuple[Path, str],
        files: Mapping[str, bytes],
    ) -> TargetInputs | Error:
        """Load the function, and give what it takes or why it failed."""
        self._runner = asyncio.Runner()  # one loop for all calls, as async clients expect
        try:
            if isinstance(function, tuple):
                path, name = function
                function = load_target_function(
                    f"{self._find_folder(files, path.parent) / path.name}:{name}"
                )
            self._caller = FunctionCaller(function, spec)
        except Error as error:
            return error
        return self._caller.inputs

    def _find_folder(self, files: Mapping[str, bytes], original: Path) -> Path:
        """Give the user's own folder, with its data files, if this machine has it; else a copy."""
        with suppress(OSError):
            if all((original / name).read_bytes() == content for name, content in files.items()):
                return original
        self._copy = TemporaryDirectory(prefix="shiftmap-")
        for name, content in files.items():
            path = Path(self._copy.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return Path(self._copy.name)

    def ask(self, request: Request) -> Reply | _Failed:
        started = time.perf_counter()
        try:
            result = self._caller.bind(request)()
            if inspect.isawaitable(result):
                result = self._runner.run(_await(result))
            reply = self._caller.read(result, request)
        except (Exception, SystemExit) as cause:
            error = self._caller.explain(cause)
            return str(error), error.failure, error.retry_after
        if reply.latency is None:
            return replace(reply, latency=time.perf_counter() - started)
        return reply


async def _await(result: Awaitable[object]) -> object:
    return await result


@contextmanager
def connect_to_ray(address: str) -> Iterator[ModuleType]:
    """Share this process's one connection to Ray between the targets that use it.

    A connection that the user's own program made is used as it is, and left open.
    """
    ray = import_extra("ray", extra="ray", needed_for="a Ray cluster")
    if ray.is_initialized() and not _users:
        yield ray
        return
    if not _users:
        _connect(ray, address)
    elif address != _users[0]:
        raise Error("one run cannot use two Ray clusters", fix="give every target one address")
    _users.append(address)
    try:
        yield ray
    finally:
        _users.pop()
        if not _users:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    try:
        if address == LOCAL:
            _start_local(ray)
        else:
            _check_port(address)
            ray.init(address, **_QUIET)
    except Exception as cause:
        raise Error(
            f"cannot connect to Ray: {classify_error(cause, find_url_secrets(address))}",
            code="unreachable",
            place=hide_in_url(address),
            fix="check the address with `ray status`, or use --ray local for this machine",
        ) from None


def _check_port(address: str) -> None:
    """Fail at once on a wrong address, which Ray would retry for minutes, deaf to Ctrl-C."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port:
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _start_local(ray: Any) -> None:
    """Start a private cluster that neither listens beyond loopback nor calls out.

    With the dashboard and usage statistics both off, Ray still starts its API server, which asks
    three clouds' metadata addresses where it is running. No option stops that, and actors do not
    need the server, so it is left out. Ray's version is capped because these names are private.
    """
    # Despite its name, the first of these keeps Ray on loopback on Linux too.
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, private),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(LOCAL, include_dashboard=False, **_QUIET)
