"""Dollars for tokens, from the table that ships inside genai-prices. Nothing is fetched."""

import genai_prices
from msgspec.structs import replace

from galley.events import Usage

SELLERS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "foundry": "azure"}


def priced(provider: str, model: str, usage: Usage) -> Usage:
    """`usage` with its cost, which is None for a model that the table lacks."""
    tokens = genai_prices.Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=min(usage.long_cache_write_tokens, usage.cache_write_tokens),
    )
    # OpenRouter spells a model as anthropic/claude-sonnet-5.6.
    name = model.removeprefix("anthropic/").replace(".", "-") if model.startswith("anthropic/") else model
    try:
        cost = genai_prices.calc_price(tokens, name, provider_id=SELLERS[provider]).total_price
    except LookupError:
        return replace(usage, cost=None)
    return replace(usage, cost=float(cost))
