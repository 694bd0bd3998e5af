import legacy
from flags import enabled
from prices import price


def cash_due(cents, member):
    fee = 0 if enabled("new_" + "prices") else 15
    return legacy.round_to_five(price(cents, member) + fee)
