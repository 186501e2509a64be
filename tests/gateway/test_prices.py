"""Prices and windows, from the installed tables."""

import pytest

from wakeful_common.messages import Prices, Usage
from wakeful_gateway.catalog.prices import PriceEntry, cost_at, look_up, needs_price


@pytest.mark.parametrize(
    ("provider", "model", "base_url"),
    [
        ("openai", "gpt-5-mini", None),
        ("anthropic", "claude-sonnet-4-5", "https://proxy.example"),
        ("gemini", "gemini-2.5-flash", None),
        ("deepseek", "deepseek-chat", None),
        ("custom", "openai/gpt-5-mini", "https://openrouter.ai/api/v1"),
    ],
)
def test_a_listed_model_has_a_window_and_costs_less_from_the_cache(provider, model, base_url):
    listing = look_up(provider, model, base_url)
    assert listing.window_tokens >= 64_000
    assert 0 < listing.cost_of(Usage(10_000, 100, cached_tokens=9_000)) < listing.cost_of(Usage(10_000, 100)) < 0.1


@pytest.mark.parametrize(("provider", "base_url"), [("openai", None), ("acme", "https://acme.example/v1")])
def test_an_unlisted_model_has_no_price(provider, base_url):
    assert look_up(provider, "home-made", base_url) == PriceEntry()


def test_the_owners_prices():
    assert cost_at(Prices(2, 10, 0.5), Usage(1_000_000, 100_000, cached_tokens=400_000)) == pytest.approx(2.4)


def test_only_a_keyed_service_outside_the_household_needs_a_price():
    local = ["localhost:8000", "[::1]", "192.168.1.9", "100.100.1.2", "llama:8080", "nas.local", "host.docker.internal"]
    assert [host for host in local if needs_price(f"http://{host}/v1", has_key=True)] == []
    assert all(
        needs_price(url, has_key=True) for url in (None, "https://acme.example/v1", "http://8.8.8.8", "http://[")
    )
    assert not needs_price("https://acme.example/v1", has_key=False)
