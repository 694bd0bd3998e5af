import legacy
from flags import enabled


def price(cents, member):
    if not enabled("new_prices") or cents == 0:
        return legacy.old_price(cents)
    return cents + 30 - (10 if member and enabled("new_prices") else 0)


def banner():
    return "New prices!" if enabled("new_prices_banner") else ""
