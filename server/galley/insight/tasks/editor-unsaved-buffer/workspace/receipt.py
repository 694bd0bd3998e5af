import prices


def total(lines, voucher=None):
    return prices.subtotal(lines)
