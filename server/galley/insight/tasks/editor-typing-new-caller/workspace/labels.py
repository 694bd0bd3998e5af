CURRENCY = "EUR"


def fmt(cents):
    return f"{cents / 100:.2f} {CURRENCY}"


def shelf_label(name, cents):
    return f"{name}: {fmt(cents)}"
