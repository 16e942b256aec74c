"""The ways in which users reach shiftmap, each timed as its users meet it."""

import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.timing import SHIFTMAP, call, process

ROUNDS = 3


@dataclass
class Interfaces:
    """Each method gives the median seconds. Only the command line and pytest pay for start-up."""

    store: Path
    web: httpx2.Client
    call_tool: object

    def cli(self, *arguments):
        command = [*SHIFTMAP, *arguments, "--store", self.store]
        return sorted(process(command).seconds for _ in range(ROUNDS))[ROUNDS // 2]

    def python(self, function):
        return call(function, ROUNDS)

    def http(self, method, path, **request):
        return call(lambda: self.web.request(method, path, **request).raise_for_status(), ROUNDS)

    def mcp(self, tool, **arguments):
        def ask():
            reply = self.call_tool(tool, arguments)
            assert not reply.is_error, reply.content

        return call(ask, ROUNDS)

    def pytest(self, source):
        test = self.store.with_name("test_timed.py")
        test.write_text(source)
        command = [sys.executable, "-m", "pytest", test.name, "--shiftmap-store", self.store]
        timings = (process(command, cwd=test.parent).seconds for _ in range(ROUNDS))
        return sorted(timings)[ROUNDS // 2]


@contextmanager
def started(store):
    with ExitStack() as stack:
        serve = [*SHIFTMAP, "serve", "--port", "0", "--store", store]
        server = stack.enter_context(subprocess.Popen(serve, stdout=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        url = re.search(r"http\S+", server.stdout.readline())[0]
        web = stack.enter_context(httpx2.Client(base_url=url, timeout=120, trust_env=False))

        arguments = [*SHIFTMAP[1:], "mcp", "--store", str(store), "--max-calls", "10000000"]
        client = Client(StdioServerParameters(command=SHIFTMAP[0], args=arguments))
        portal = stack.enter_context(start_blocking_portal())
        session = stack.enter_context(portal.wrap_async_context_manager(client))
        yield Interfaces(store, web, lambda *asked: portal.call(session.call_tool, *asked))
