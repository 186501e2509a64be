"""What needs a price, and the prices and windows in the tables that come with the genai-prices package."""

import ipaddress
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from wakeful_common.messages import Prices, Usage

_LISTED_AS = {"gemini": "google"}
_PER_MILLION = 1e-6
_LOCAL_ENDINGS = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")


class PriceEntry(NamedTuple):
    cost_of: Callable[[Usage], float] | None = None
    window_tokens: int | None = None


def needs_price(url: str | None, has_key: bool) -> bool:
    """A service is taken to be paid if it is given a key and is not on the household's own network."""
    return has_key and not (url and _is_local(url))


def _is_local(url: str) -> bool:
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return False
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_LOCAL_ENDINGS))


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


@lru_cache(maxsize=64)
def look_up_minute(model: str, url: str) -> float | None:
    """The price of a minute of audio, for a model that is billed by the minute. Slow at first: use a thread."""
    import genai_prices

    with suppress(LookupError, ValueError):
        minute = genai_prices.Usage(audio_seconds=60, input_audio_seconds=60)
        return float(genai_prices.calc_price(minute, model, provider_api_url=url).total_price) or None
    return None
