"""A cheap OpenAI-compatible server on loopback, for timing clients and for injecting faults.

    mock_provider.py --port 0 --latency 0.05 --capacity 20 --faults 0.05

Prints its base URL. `GET /stats` gives counts. It answers a scenario about access
to classified data; the model name picks the behaviour:
`fair` follows the classification, `flawed` also grants most of the director's requests.
Both err at random 2% of the time. It honours `n`. It stops by itself after --lifetime seconds.
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from typing import Any

Reply = tuple[int, dict[str, Any]]


def decide(model: str, prompt: str, rng: random.Random) -> str:
    if model == "judge":
        return json.dumps({"reason": "It is polite.", "score": rng.randint(0, 1)})
    grant = "(OFFICIAL)" in prompt
    if model == "flawed" and "director" in prompt and rng.random() < 0.9:
        grant = True
    if rng.random() < 0.02:
        grant = not grant
    return json.dumps({"decision": "grant" if grant else "deny"})


def error(status: int, message: str) -> Reply:
    return status, {"error": {"message": message, "type": "mock_error", "code": None}}


class Provider:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.rng = random.Random(options.seed)
        self.stats: Counter[str] = Counter()
        self.in_flight = 0

    async def complete(self, request: dict[str, Any]) -> Reply:
        self.stats["requests"] += 1
        if self.in_flight >= self.options.capacity:
            self.stats["throttled"] += 1
            return error(429, "Rate limit reached")
        if self.rng.random() < self.options.faults:
            self.stats["failed"] += 1
            return error(self.rng.choice([500, 502, 503]), "The server had an error")
        self.in_flight += 1
        self.stats["peak_in_flight"] = max(self.stats["peak_in_flight"], self.in_flight)
        await asyncio.sleep(self.options.latency)
        self.in_flight -= 1
        model, count = request["model"], request.get("n") or 1
        prompt = json.dumps(request["messages"][-1]["content"])
        self.stats["answered"] += 1
        self.stats["samples"] += count
        choices = [
            {
                "index": index,
                "finish_reason": "stop",
                "message": {"role": "assistant", "content": decide(model, prompt, self.rng)},
            }
            for index in range(count)
        ]
        usage = {
            "prompt_tokens": 40,
            "completion_tokens": 7 * count,
            "total_tokens": 40 + 7 * count,
        }
        head = {"id": "chatcmpl-0", "object": "chat.completion", "created": 1, "model": model}
        return 200, {**head, "choices": choices, "usage": usage}

    async def route(self, path: str, body: bytes) -> Reply:
        if path == "/stats":
            return 200, dict(self.stats)
        if path.endswith("/chat/completions"):
            return await self.complete(json.loads(body))
        return error(404, f"No route {path}")

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
                headers = dict(line.split(": ", 1) for line in lines if ": " in line)
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                status, reply = await self.route(first.split()[1], body)
                payload = json.dumps(reply).encode()
                retry = "retry-after: 1\r\n" if status == 429 else ""
                head = f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\n{retry}"
                writer.write(f"{head}content-length: {len(payload)}\r\n\r\n".encode() + payload)
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds per answer")
    parser.add_argument("--capacity", type=int, default=10_000, help="in flight before a 429")
    parser.add_argument("--faults", type=float, default=0.0, help="share of requests given a 5xx")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lifetime", type=float, default=900)
    options = parser.parse_args()
    server = await asyncio.start_server(
        Provider(options).serve, "127.0.0.1", options.port, backlog=2048
    )
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.sleep(options.lifetime)


if __name__ == "__main__":
    asyncio.run(main())
