from pathlib import Path

from .limits import LONGEST_SLUG


def slug(title):
    stop_words = (Path(__file__).parent / "data" / "stop_words.txt").read_text().split()
    return "-".join(word for word in title.lower().split() if word not in stop_words)[:LONGEST_SLUG]
