"""What a model costs and how much it takes in, from the tables that come with the genai-prices package."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from wakeful_common.messages import Prices, Usage

_LISTED_AS = {"gemini": "google"}
_PER_MILLION = 1e-6


class PriceEntry(NamedTuple):
    cost_of: Callable[[Usage], float] | None = None
    window_tokens: int | None = None


def cost_at(prices: Prices, usage: Usage) -> float:
    cached = prices.input if prices.cached_input is None else prices.cached_input
    fresh_tokens = max(0, usage.input_tokens - usage.cached_tokens)
    return _PER_MILLION * (
        fresh_tokens * prices.input + usage.cached_tokens * cached + usage.output_tokens * prices.output
    )


def look_up(provider: str, model: str, base_url: str | None) -> PriceEntry:
    """By the address if the tables know it, as they do OpenRouter's, and else by name. Slow at first: use a thread."""
    import genai_prices  # 20 MiB, which those with only local models need not pay

    sample, found = genai_prices.Usage(input_tokens=1), None
    with suppress(LookupError, ValueError):
        found = genai_prices.calc_price(sample, model, provider_api_url=base_url) if base_url else None
    with suppress(LookupError, ValueError):
        found = found or genai_prices.calc_price(sample, model, provider_id=_LISTED_AS.get(provider, provider))
    if found is None:
        return PriceEntry()

    def cost_of(usage: Usage) -> float:
        counted = genai_prices.Usage(
            input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        return float(genai_prices.calc_price(counted, model, provider_id=found.provider.id).total_price)

    return PriceEntry(cost_of, found.model.context_window)
