from library.loans import Loan

LOAN_DAYS = {"child": 14, "adult": 28}


class Member:
    def __init__(self, name, kind):
        self.name, self.kind, self.loans = name, kind, []

    def borrow(self, title):
        self.loans.append(Loan(self, title))
        return self.loans[-1]
