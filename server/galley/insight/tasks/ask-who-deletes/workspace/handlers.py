import jobs
import store
from store import remove as hide


def archive(key):
    jobs.run("compact", key)


def delete_account(key):
    hide(key)


def log_in(key):
    with store.Session(key) as session:
        return session.row


def purge(key):
    jobs.run("purge", key)


def rename(key, to):
    store.move(key, to)
