def postage(grams, order_cents, express=False):
    """In cents."""
    if grams <= 0 or grams > 30_000:
        raise ValueError("We cannot ship that weight.")
    cents = 390 if grams <= 2000 else 790
    if order_cents >= 5000 and not express:
        return 0
    return cents * 2 if express else cents
