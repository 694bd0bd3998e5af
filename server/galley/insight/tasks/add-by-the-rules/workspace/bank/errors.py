CODES = {
    "B1": "The amount must be positive.",
    # B2 was "The branch is closed."
    "B3": "The account is frozen.",
    # B4 was "The cheque has expired."
}


class Refused(Exception):
    def __init__(self, code):
        self.code = code
        super().__init__(CODES[code])
