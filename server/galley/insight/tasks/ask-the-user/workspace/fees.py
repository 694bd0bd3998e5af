# Raised from 10 last spring. There was talk of 24.
LATE_PERCENT_A_YEAR = 12


def late_fee(cents, months):
    return round(cents * LATE_PERCENT_A_YEAR / 12 * months / 100)
