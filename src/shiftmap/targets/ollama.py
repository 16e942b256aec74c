"""Ollama, through its OpenAI-compatible endpoint."""

import re
from contextlib import AsyncExitStack
from typing import Any

from shiftmap.core.target import Request
from shiftmap.targets.answers import trial_seed
from shiftmap.targets.openai_chat import OpenAIChat


class Ollama(OpenAIChat):
    key_variables = ("OLLAMA_API_KEY",)
    url_variables = ("OLLAMA_HOST",)
    default_url = "http://127.0.0.1:11434"
    own_hosts = r"ollama\.com"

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

    def fix_for(self, status: int, detail: str) -> str | None:
        if status == 404 and "model" in detail:
            return f"ollama pull {self.model}"
        return super().fix_for(status, detail)
