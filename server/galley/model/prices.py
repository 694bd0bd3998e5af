"""Dollars for tokens, from the table that ships inside genai-prices. Nothing is fetched."""

import functools

import genai_prices
from genai_prices.types import ModelPrice, calc_unit_price
from msgspec.structs import replace

from galley.events import Usage

SELLERS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "foundry": "azure"}
MILLION = 1_000_000


class Prices:
    """One provider's price list."""

    def __init__(self, provider: str) -> None:
        self._seller = SELLERS[provider]
        self._rates = functools.cache(self._look_up)
        # The library loads its table on first use, which is better done here, off the event loop.
        self._rates("claude-sonnet-5-6")

    def knows(self, model: str) -> bool:
        return self._rates(model) is not None

    def priced(self, model: str, usage: Usage) -> Usage:
        rates = self._rates(model)
        if rates is None:
            return replace(usage, cost=None)
        items = (
            (rates.input_mtok, usage.input_tokens),
            (rates.output_mtok, usage.output_tokens),
            (rates.cache_read_mtok or rates.input_mtok, usage.cache_read_tokens),
            (rates.cache_write_mtok or rates.input_mtok, usage.cache_write_tokens),
        )
        cost = sum(calc_unit_price(rate, tokens, usage.prompt_tokens, MILLION) for rate, tokens in items)
        return replace(usage, cost=float(cost))

    def _look_up(self, model: str) -> ModelPrice | None:
        try:
            return genai_prices.calc_price(genai_prices.Usage(), model, provider_id=self._seller).model_price
        except LookupError:
            return None
