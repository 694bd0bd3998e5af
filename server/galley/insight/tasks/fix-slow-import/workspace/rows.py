def unique_rows(rows):
    """The first of each group of equal rows, in order.

    A row is a dict from names to hashable values, to lists of such, or to further rows.
    """
    unique = []
    for row in rows:
        if row not in unique:
            unique.append(row)
    return unique
