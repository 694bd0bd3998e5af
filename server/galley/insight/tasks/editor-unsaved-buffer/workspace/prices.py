def subtotal(lines):
    return sum(cents * count for cents, count in lines)
