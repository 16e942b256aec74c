"""Azure OpenAI, with a key or with Microsoft Entra ID. The model is a deployment's name."""

import re
from contextlib import AsyncExitStack, closing
from functools import cached_property
from urllib.parse import quote

from shiftmap.core.errors import Error, import_extra
from shiftmap.core.target import TargetInfo
from shiftmap.targets.base import run_in_thread
from shiftmap.targets.hosted.openai_chat import OpenAIChat
from shiftmap.targets.hosted.provider import read_variable
from shiftmap.targets.hosted.raw_post import FetchToken

_SCOPE = "https://cognitiveservices.azure.com/.default"
_FIRST_WITH_NEW_LIMIT_NAME = "2024-09-01"


class Azure(OpenAIChat):
    # In the SDK's order.
    key_variables = ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY")
    url_variables = ("AZURE_OPENAI_ENDPOINT",)
    default_url = "https://YOUR-RESOURCE.openai.azure.com"  # prices a dry run; never called
    own_hosts = r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com"

    def complete_url(self, url: str) -> str:
        return re.sub(r"/openai(/v1(/.*)?|/deployments/.*)?$", "", url)

    @cached_property
    def version(self) -> str:
        """A dated version of the API, or '' for the v1 API, which needs none."""
        version = self.settings.api_version or self.query.get("api-version")
        version = version or read_variable("OPENAI_API_VERSION")
        return version if version[:1].isdigit() else ""

    @cached_property
    def info(self) -> TargetInfo:
        return self.spec.describe(base_url=self.custom_url, api_version=self.version)

    async def connect(self, resources: AsyncExitStack) -> None:
        if not self.custom_url:
            raise Error(
                "AZURE_OPENAI_ENDPOINT is not set",
                place=self.spec.name,
                fix=f"export AZURE_OPENAI_ENDPOINT={self.default_url}",
            )
        url = f"{self.url}/openai/v1"
        if self.version:
            url = f"{self.url}/openai/deployments/{quote(self.model, safe='')}"
            self.query["api-version"] = self.version
        if not self.version or self.version >= _FIRST_WITH_NEW_LIMIT_NAME:
            self.limit_name = "max_completion_tokens"
        key, token = self.read_key(required=False), None
        if key and self.key_variable != "AZURE_OPENAI_AD_TOKEN":
            self.headers["api-key"], key = key, None
        elif not key and (self.is_usual_server or self.is_own_host):
            token = await self._sign_in(resources)
        await self.open_client(resources, url, key, token=token)

    async def _sign_in(self, resources: AsyncExitStack) -> FetchToken:
        try:
            identity = import_extra("azure.identity", extra="azure", needed_for="Entra ID")
        except Error as missing:
            raise self.explain_missing_key(f"; or, for Entra ID, {missing.fix}") from None
        credential = resources.enter_context(closing(identity.DefaultAzureCredential()))
        fetch = identity.get_bearer_token_provider(credential, _SCOPE)

        async def fetch_token() -> str:
            value: str = await run_in_thread(fetch)  # kept by the SDK until it is due for renewal
            if value not in self.secrets:
                self.secrets.append(value)
            return value

        try:
            await fetch_token()
        except Exception:
            raise self.explain_missing_key("; or sign in to Entra ID, as with `az login`") from None
        return fetch_token
