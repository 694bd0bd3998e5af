import store

JOBS = {"compact": store.drop, "purge": store.drop}
JOBS.update(purge=store.remove)


def run(name, key):
    JOBS[name](key)
