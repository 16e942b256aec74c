"""A Python target on Ray actors. Each loads the function once and answers one call at a time."""

import asyncio
import math
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any
from weakref import WeakSet

from shiftmap.core.errors import Error
from shiftmap.core.functions import split_reference
from shiftmap.core.target import CallError, Reply, Request
from shiftmap.targets.failures import call_error
from shiftmap.targets.python.cluster_worker import Failed, Worker
from shiftmap.targets.python.functions import PythonTarget
from shiftmap.targets.python.ray_session import LOCAL, ray_session
from shiftmap.targets.spec import Spec

# A machine can be lost while a model loads; three in a row means that loading is what kills it.
LOAD_ATTEMPTS = 3

# The targets that are made and not yet finished. They divide the cluster between them: if the
# first version took every CPU, the second would wait for ever.
_sharing: "WeakSet[ClusterFunction]" = WeakSet()


class ClusterFunction(PythonTarget):
    capacity = 0  # how many calls it can answer at once, while it is entered

    def __init__(self, spec: Spec, function: Callable[..., Any] | None = None) -> None:
        super().__init__(spec, function)
        self._source = split_reference(spec.model) if function is None else function
        self._address = spec.settings.ray or LOCAL
        cpus = 1.0 if spec.settings.cpus is None else spec.settings.cpus
        self._needs = {"CPU": cpus, "GPU": spec.settings.gpus or 0.0}
        _sharing.add(self)

    async def open(self, resources: AsyncExitStack) -> None:
        _sharing.add(self)
        resources.callback(_sharing.discard, self)
        self._ray = resources.enter_context(ray_session(self._address))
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
            result: Reply | Failed = await actor.ask.remote(request)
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
        room = sum(self._fit(node["Resources"]) for node in self._ray.nodes() if node["Alive"])
        total = self._ray.cluster_resources()
        taken = {
            kind: sum(it.capacity * it._needs[kind] for it in _sharing) for kind in self._needs
        }
        left = min(room, self._fit({kind: total.get(kind, 0) - taken[kind] for kind in taken}))
        # A cluster that scales up may have no room until actors are asked for.
        if asked and (asked <= left or self._address != LOCAL):
            return asked
        if left and not asked:
            return max(1, left // sum(not it.capacity for it in _sharing))
        raise Error(
            f"the cluster has room for {left} actors of "
            f"{self._needs['CPU']:g} CPUs and {self._needs['GPU']:g} GPUs",
            place=self.spec.name,
            found=f"{total.get('CPU', 0):g} CPUs and {total.get('GPU', 0):g} GPUs, for all targets",
            fix="lower actors, cpus or gpus in the target; fractions such as gpus=0.5 will do",
        )

    def _fit(self, resources: Mapping[str, float]) -> int:
        needs = {kind: need for kind, need in self._needs.items() if need} or {"CPU": 1.0}
        fits = min(resources.get(kind, 0) / need for kind, need in needs.items())
        return max(0, math.floor(fits + 1e-6))

    def _start_actor(self) -> None:
        task = asyncio.create_task(self._load())
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)

    async def _load(self) -> None:
        """Apart from any call, so that loading weights never counts towards a time-out."""
        for _ in range(LOAD_ATTEMPTS):
            actor = None
            try:
                options = {"num_cpus": self._needs["CPU"], "num_gpus": self._needs["GPU"]}
                actor = self._ray.remote(**options)(Worker).remote()
                self._actors.add(actor)
                loaded = await actor.load.remote(self.spec, self._source, self.files)
            except Exception as cause:
                self._kill(actor)
                loaded = Error(
                    f"cannot load it on a Ray worker: {call_error(cause)}",
                    place=self.spec.name,
                    fix="give every machine shiftmap, the function's packages and enough memory",
                )
            else:
                break
        if not isinstance(loaded, Error):
            self.takes = loaded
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
