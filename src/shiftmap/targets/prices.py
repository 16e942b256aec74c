"""What a call costs, from the user's own prices or from the offline table of genai-prices."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from shiftmap.core.target import MOST_TOKENS, read_amount
from shiftmap.targets.spec import TargetSettings

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# These have no open weights, so a gateway that offers one passes the call on to its maker.
_MAKERS = {
    r"gpt-\d|o\d|chatgpt-": "https://api.openai.com/v1",
    r"claude-": "https://api.anthropic.com",
    r"gemini-": "https://generativelanguage.googleapis.com",
}


class TokenCounts(NamedTuple):
    """The tokens that one call used."""

    input: int  # with the cached tokens
    output: int  # with the reasoning tokens
    cache_read: int = 0
    cache_write: int = 0

    @staticmethod
    def with_cache_apart(fresh: Any, output: Any, read: Any, written: Any) -> "TokenCounts | None":
        """Read the counts of a provider whose input leaves the cached tokens out."""
        counts = fresh, output, read or 0, written or 0
        if not all(isinstance(count, int) for count in counts):
            return None
        return TokenCounts(fresh + sum(counts[2:]), *counts[1:])


def apply_user_prices(
    settings: TargetSettings, input_tokens: int, output_tokens: int
) -> float | None:
    """Give a call's cost in US dollars at the prices in the settings, if there are any."""
    if settings.input_price is None or settings.output_price is None:
        return None
    sent, received = read_amount(input_tokens, MOST_TOKENS), read_amount(output_tokens, MOST_TOKENS)
    if sent is None or received is None:
        return None
    return (sent * settings.input_price + received * settings.output_price) / 1e6


@dataclass(frozen=True)
class Prices:
    """One model's prices. They follow the address: an open model on your own server has none."""

    settings: TargetSettings
    url: str
    model: str

    def find_cost(self, usage: TokenCounts, served_model: str | None = None) -> float | None:
        """Give a call's cost in US dollars, or None when it is unknown."""
        if self.settings.input_price is not None:
            return apply_user_prices(self.settings, usage.input, usage.output)
        # An Azure deployment can have any name, so the served model is the better guide.
        listing = _find_listing(self.url, served_model or self.model) or _find_listing(
            self.url, self.model
        )
        if listing is None or any(read_amount(count, MOST_TOKENS) is None for count in usage):
            return None
        from genai_prices import Usage

        provider, model = listing
        counts = Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        try:
            return float(model.calc_price(counts, provider).total_price)
        except ValueError:  # counts that contradict each other
            return None


@cache
def _find_listing(url: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    makers = (maker for names, maker in _MAKERS.items() if re.match(names, model))
    return next(
        filter(None, (_find_listing_at(address, model) for address in (url, *makers))), None
    )


def _find_listing_at(url: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    parts = urlsplit(url)
    if parts.scheme != "https":  # no listed provider, so spare the import
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        listing = get_snapshot().find_provider_model(model.removeprefix("models/"), None, None, url)
    except LookupError:
        return None
    # Most patterns are open at the end, and would take api.openai.com.example.org for OpenAI.
    matched = re.match(listing[0].api_pattern, url)
    whole_host = matched and (f"{parts.hostname}" in matched[0].lower() or matched[0].endswith("."))
    return listing if whole_host else None
