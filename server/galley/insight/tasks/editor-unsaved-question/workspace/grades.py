from scale import SCALE


def grade(points):
    return next((letter for least, letter in SCALE if round(points) >= least), "F")
