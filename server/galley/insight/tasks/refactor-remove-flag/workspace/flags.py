ON = {"new_prices": True, "new_prices_banner": False}


def enabled(name):
    return ON[name]
