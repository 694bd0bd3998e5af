"""A worker's main program: it runs pickled jobs until its input ends. It imports little, to start quickly."""

import faulthandler
import pickle
import sys

from galley.errors import GalleyError

LENGTH_BYTES = 8


def main() -> None:
    jobs, answers = sys.stdin.buffer, sys.stdout.buffer
    while True:
        try:
            seconds, job, arguments = pickle.load(jobs)
        except EOFError:
            return
        # This ends the process even in the middle of a C function, and even if Galley was killed meanwhile.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            answer = pickle.dumps(job(*arguments))
        except GalleyError as error:
            answer = pickle.dumps(error)
        faulthandler.cancel_dump_traceback_later()
        answers.write(len(answer).to_bytes(LENGTH_BYTES) + answer)
        answers.flush()
