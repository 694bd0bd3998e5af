import random
import unittest

from cache import Cache


class AgainstAModel(unittest.TestCase):
    def test_random_use(self):
        chance, now, live = random.Random(1), 0, {}
        cache = Cache(3, 10, clock=lambda: now)
        for turn in range(3000):
            now += chance.choice([0, 0, 1, 3])
            key = chance.choice("abcde")
            live = {each: entry for each, entry in live.items() if entry[1] > now}
            entry = live.pop(key, None)
            if chance.random() < 0.5:
                entry = chance.choice([None, 0, turn]), now + 10
                cache.put(key, entry[0])
                if len(live) == 3:
                    del live[next(iter(live))]
            else:
                self.assertEqual(cache.get(key, "absent"), entry[0] if entry else "absent", turn)
            if entry:
                live[key] = entry
