"""What several tests start from."""

from playwright.sync_api import expect

from galley.scripted.replies import call, reply
from galley.text.format import count

CART = """\
def total(prices):
    return sum(prices)


def count(prices):
    return len(prices)


def average(prices):
    return total(prices) / count(prices)
"""
ROUNDED = {"old": "sum(prices)", "new": "round(sum(prices), 2)"}
GUARDED = {"old": "/ count(prices)", "new": "/ max(count(prices), 1)"}


def edited(text, *edits):
    for edit in edits:
        text = text.replace(edit["old"], edit["new"])
    return text


def propose(window, model, *calls):
    """A first run that makes these calls, each of which changes another file."""
    model.add(reply(*calls), "The draft is ready.")
    window.say("Change the cart")
    window.finished()
    # The proposal is fetched apart from the transcript.
    expect(window.sidebar.locator(".proposal strong")).to_have_text(count(len(calls), "file"))


def edit(path, *edits):
    return call("edit_file", path=path, edits=list(edits))


def told(model):
    """All that the model had been told by its last request."""
    return str(model.requests[-1]["messages"])
