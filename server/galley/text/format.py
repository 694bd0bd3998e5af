"""Numbers as every front spells them."""

from galley.events import Usage


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tokens(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1e3:.1f}k" if number < 999_950 else f"{number / 1e6:.2f}M"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    if 0 < cost < 0.0005:
        return "<$0.001"
    return f"${cost:.3f}" if cost < 0.1 else f"${cost:.2f}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def spending(usage: Usage) -> str:
    cached = usage.cache_read_tokens / (usage.prompt_tokens or 1)
    return f"{tokens(usage.tokens)} tokens, {cached:.0%} cached · {dollars(usage.cost)}"
