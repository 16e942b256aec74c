"""Azure OpenAI, with a key or with Microsoft Entra ID. The model is a deployment's name."""

import re
from contextlib import AsyncExitStack, closing
from functools import cached_property
from urllib.parse import quote

from shiftmap.core.errors import Error, import_extra
from shiftmap.core.target import TargetInfo
from shiftmap.targets.hosted.openai_chat import OpenAIChat
from shiftmap.targets.hosted.provider import first_set
from shiftmap.targets.hosted.raw_post import Token
from shiftmap.targets.threads import Threads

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
        given = self.settings.api_version or self.query.get("api-version")
        given = given or first_set("OPENAI_API_VERSION")
        return given if given[:1].isdigit() else ""

    @cached_property
    def info(self) -> TargetInfo:
        url = self.url if self.has_given_url else None
        return self.spec.describe(base_url=url, api_version=self.version)

    async def connect(self, resources: AsyncExitStack) -> None:
        if not self.has_given_url:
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

    async def _sign_in(self, resources: AsyncExitStack) -> Token:
        try:
            identity = import_extra("azure.identity", extra="azure", needed_for="Entra ID")
        except Error as missing:
            raise self.missing_key(f"; or, for Entra ID, {missing.fix}") from None
        credential = resources.enter_context(closing(identity.DefaultAzureCredential()))
        fetch = identity.get_bearer_token_provider(credential, _SCOPE)
        threads = resources.enter_context(closing(Threads()))

        async def token() -> str:
            value: str = await threads.run(fetch)  # kept by the SDK until it is due for renewal
            if value not in self.secrets:
                self.secrets.append(value)
            return value

        try:
            await token()
        except Exception:
            raise self.missing_key("; or sign in to Entra ID, as with `az login`") from None
        return token
