from factors import METRES


def convert(amount, source, target):
    return amount * METRES[source] / METRES[target]
