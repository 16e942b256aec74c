"""Ollama, through its OpenAI-compatible endpoint."""

import math
import re
from contextlib import AsyncExitStack
from typing import Any

from shiftmap.core.target import CallError, Request
from shiftmap.targets.answers import trial_seed
from shiftmap.targets.openai_chat import OpenAIChat
from shiftmap.targets.provider import Answer

_SMALLEST_WINDOW = 256


class Ollama(OpenAIChat):
    key_variables = ("OLLAMA_API_KEY",)
    url_variables = ("OLLAMA_HOST",)
    default_url = "http://127.0.0.1:11434"
    own_hosts = r"ollama\.com"
    _known_window: float | None = None

    def complete_url(self, url: str) -> str:
        if "://" not in url:  # OLLAMA_HOST may be a host, a host and port, or a port alone
            host, slash, path = url.partition("/")
            port = "" if re.search(r":\d+$", host) else ":11434"
            url = f"http://{host}{port}{slash}{path}"
        url = re.sub(r"://(0\.0\.0\.0)?(?=:\d)", "://127.0.0.1", url)
        return url.removesuffix("/v1") + "/v1"

    async def connect(self, resources: AsyncExitStack) -> None:
        await self.open_client(resources, self.url, self.read_key(required=self.is_own_host))

    def body(self, request: Request) -> dict[str, Any]:
        # A seed in the model's Modelfile would otherwise make repeats copies of each other.
        return super().body(request) | {"seed": trial_seed(request)}

    async def call(self, request: Request) -> Answer:
        answer = await super().call(request)
        # Ollama cuts a prompt to its window and says nothing, so it answers another question.
        read = answer.usage.input if answer.usage else 0
        if read >= _SMALLEST_WINDOW - 1 and read >= await self._window() - 1:
            raise CallError(
                f"Ollama cut the prompt to {read:,} tokens "
                "(fix: start it with a larger OLLAMA_CONTEXT_LENGTH)",
                "rejected",
            )
        return answer

    async def _window(self) -> float:
        """The loaded model's context length, or infinity where the server does not say."""
        if self._known_window is None:
            try:
                url = self.url.removesuffix("/v1") + "/api/ps"
                listing: Any = await self.client.get(url, cast_to=object, options={"timeout": 10})
                names = self.model.lower(), f"{self.model.lower()}:latest"
                loaded = [it for it in listing["models"] if it["name"].lower() in names]
                self._known_window = float(loaded[0]["context_length"]) or math.inf
            except Exception:
                self._known_window = math.inf
        return self._known_window

    def fix_for(self, status: int, detail: str) -> str | None:
        if status == 404 and "model" in detail:
            return f"ollama pull {self.model}"
        return super().fix_for(status, detail)
