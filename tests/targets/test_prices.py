import genai_prices
import pytest

from shiftmap.targets.prices import Prices, TokenCounts
from shiftmap.targets.resolve import resolve_target
from shiftmap.targets.spec import TargetSettings


def listed(provider, model, **counts):
    usage = genai_prices.Usage(**counts)
    return float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)


@pytest.mark.parametrize(
    ("target", "provider", "model"),
    [
        ("openai:gpt-4o-mini", "openai", "gpt-4o-mini"),
        ("azure:gpt-4o", "azure", "gpt-4o"),
        ("anthropic:claude-sonnet-4-5", "anthropic", "claude-sonnet-4-5"),
        ("google:models/gemini-2.5-flash", "google", "gemini-2.5-flash"),
        ("bedrock:amazon.nova-lite-v1:0", "aws", "amazon.nova-lite-v1:0"),
        ("openai:gemma2-9b-it,base_url=https://api.groq.com/openai/v1", "groq", "gemma2-9b-it"),
        ("openai:gpt-4o,base_url=http://localhost:4000/v1", "openai", "gpt-4o"),
        ("openai:claude-haiku-4-5,base_url=https://gate.example", "anthropic", "claude-haiku-4-5"),
    ],
)
def test_a_dry_run_is_priced_without_a_key(target, provider, model):
    expected = listed(provider, model, input_tokens=1000, output_tokens=50)
    assert resolve_target(target).price(1000, 50) == expected > 0


@pytest.mark.parametrize(
    "target",
    [
        "openai:no-such-model",
        "ollama:llama3",
        "openai:gpt-oss-120b,base_url=http://localhost:8000/v1",
        "openai:gpt-oss-120b,base_url=https://gateway.example/v1",
        "openai:gpt-oss-120b,base_url=https://api.openai.com.example/v1",
    ],
)
def test_an_unknown_price_is_none(target):
    assert resolve_target(target).price(1000, 50) is None


def test_a_server_named_in_the_environment_is_not_priced_as_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    assert resolve_target("openai:gpt-oss-120b").price(1000, 50) is None


def test_own_prices_win():
    assert resolve_target("openai:gpt-4o,input_price=2,output_price=10").price(10**6, 10**5) == 3


def test_cached_tokens_are_priced_by_the_model_that_was_served():
    prices = Prices(TargetSettings(), "https://mine.openai.azure.com", "my-deployment")
    counts = {"input_tokens": 1000, "output_tokens": 50, "cache_read_tokens": 800}
    assert prices.find_cost(TokenCounts(1000, 50, 800), "gpt-4o") == listed(
        "azure", "gpt-4o", **counts
    )
    assert prices.find_cost(TokenCounts(10, 50, 800), "gpt-4o") is None
