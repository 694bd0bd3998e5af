ROWS = {}


def remove(key):
    ROWS[key]["hidden"] = True


def drop(key):
    del ROWS[key]


def move(key, to):
    ROWS[to] = ROWS[key]
    drop(key)


class Session:
    def __init__(self, key):
        self.key, self.row = key, ROWS[key]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.row.get("guest"):
            ROWS.pop(self.key)
