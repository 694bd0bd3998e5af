"""Dollars for tokens, from the table that ships inside genai-prices. Nothing is fetched."""

import genai_prices
from msgspec.structs import replace

from galley.events import Usage

SELLERS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "foundry": "azure"}


class Prices:
    def __init__(self, provider: str) -> None:
        self._seller = SELLERS[provider]
        # The library loads its table on first use, which is better done here, off the event loop.
        self.priced("claude-sonnet-5-6", Usage(input_tokens=1))

    def priced(self, model: str, usage: Usage) -> Usage:
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        try:
            price = genai_prices.calc_price(tokens, model, provider_id=self._seller)
        except LookupError:
            return replace(usage, cost=None)
        return replace(usage, cost=float(price.total_price))
