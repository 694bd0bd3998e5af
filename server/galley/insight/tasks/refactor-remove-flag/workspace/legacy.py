def old_price(cents):
    return round_to_five(cents * 11 // 10)


def round_to_five(cents):
    return (cents + 2) // 5 * 5
