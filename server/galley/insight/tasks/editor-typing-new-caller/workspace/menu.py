import labels


def menu(dishes):
    return [f"{name} ... {labels.fmt(cents)}" for name, cents in dishes]
