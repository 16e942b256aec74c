"""Calling the OpenAI and Anthropic SDKs, which share one design, through their raw `post`.

Their typed methods take twice the CPU for each call, and import hundreds of modules more.
"""

import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

from shiftmap.core.target import CallError
from shiftmap.targets.failures import StatusError
from shiftmap.targets.hosted.provider import CONNECT_SECONDS, MOST_CONNECTIONS, Provider

FetchToken = Callable[[], Awaitable[str]]

# OpenAI's error codes and Anthropic's error types.
_STATUSES = {
    "insufficient_quota": 429,
    "rate_limit_exceeded": 429,
    "invalid_api_key": 401,
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


def make_client_options(
    provider: Provider,
    sdk: ModuleType,
    key: str | None,
    *,
    ambient: bool,
    withheld: Iterable[str] = (),
) -> dict[str, Any]:
    """Make the options that both SDKs' clients take.

    Unless `ambient`, the headers that the SDK takes from the environment are not sent.
    """
    import httpx2

    lines = os.environ.get(f"{sdk.__name__.upper()}_CUSTOM_HEADERS", "").splitlines()
    custom = {name.strip(): value for name, _, value in (line.partition(":") for line in lines)}
    provider.secrets += custom.values()
    headers = {} if ambient else dict.fromkeys([*withheld, *custom], sdk.omit)
    if key and not ambient:
        headers["Authorization"] = f"Bearer {key}"
    return {
        "max_retries": 0,
        "timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS),
        "default_query": provider.query,
        "default_headers": headers | provider.headers,
        "http_client": sdk.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=MOST_CONNECTIONS),
            follow_redirects=False,  # a redirect would carry a header such as api-key elsewhere
        ),
    }


class RawPost:
    """Posts JSON through an SDK's client. Calling it gives the JSON of the reply."""

    def __init__(
        self,
        provider: Provider,
        client: Any,
        sdk: ModuleType,
        *,
        keyless: bool,
        token: FetchToken | None = None,
    ) -> None:
        import httpx2

        self._client, self._token, self._response = client, token, httpx2.Response
        self._provider = provider
        self._base = str(client.base_url).rstrip("/")  # the SDK is slow to join the two each time
        authorized = any(
            name.lower() == "authorization" and isinstance(value, str)
            for name, value in client.default_headers.items()
        )
        self._headers = {"Authorization": sdk.omit} if keyless and not authorized else {}

    async def __call__(self, path: str, body: Mapping[str, Any], **options: Any) -> dict[str, Any]:
        return read_json(await self.send(path, body, **options))

    async def send(self, path: str, body: Mapping[str, Any], **options: Any) -> Any:
        """Post to a path under the client's address, or to a whole URL, and give the response."""
        url = self._base + path if path.startswith("/") else path
        headers = (
            {"Authorization": f"Bearer {await self._token()}"} if self._token else self._headers
        )
        content = json.dumps(body).encode()
        response = await self._client.post(
            url, cast_to=self._response, content=content, options={"headers": headers, **options}
        )
        self._provider.check_address(response.headers, response.content)
        return response


def read_json(response: Any) -> dict[str, Any]:
    """Give the JSON object in a successful response, or raise the error that it holds."""
    try:
        reply = json.loads(response.content.decode(errors="replace"))
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise CallError(f"the reply is not a JSON object: {response.text}", "transient")
    if reply.get("error"):
        raise read_inner_error(reply["error"])
    return reply


def read_inner_error(error: Any) -> StatusError:
    """Read an error that a gateway put in the body, because it had already sent status 200."""
    if not isinstance(error, dict):
        # LM Studio's answer to a path that it does not serve.
        return StatusError(404 if str(error).startswith("Unexpected endpoint") else 502, error)
    code = str(error.get("code"))
    if re.fullmatch(r"[45]\d\d", code):
        return StatusError(int(code), error)
    return StatusError(_STATUSES.get(code) or _STATUSES.get(str(error.get("type")), 502), error)
