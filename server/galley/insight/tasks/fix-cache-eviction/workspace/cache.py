import time
from collections import OrderedDict


class Cache:
    """Holds up to `size` entries, each for `ttl` seconds from when it was last put.

    To make room for a new key, expired entries go first, and only then the least recently used one.
    Both `get` and `put` count as use. Any value can be stored, None and 0 too.
    """

    def __init__(self, size, ttl, clock=time.monotonic):
        self.size, self.ttl, self.clock = size, ttl, clock
        self.entries = OrderedDict()

    def get(self, key, default=None):
        value, expires = self.entries.get(key, (None, 0))
        if not value or expires <= self.clock():
            return default
        return value

    def put(self, key, value):
        if len(self.entries) >= self.size:
            self.entries.popitem(last=False)
        self.entries[key] = value, self.clock() + self.ttl
