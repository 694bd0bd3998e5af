def by_code(rows, wanted):
    return [row for row in rows if row["code"] == wanted]


def by_street(rows, wanted):
    return [row for row in rows if row["street"] == wanted]


def by_owner(rows, wanted):
    return [row for row in rows if row["owner"] == wanted]
