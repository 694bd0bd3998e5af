from library.members import LOAN_DAYS, Member


class Loan:
    def __init__(self, member: Member, title: str, days: int = LOAN_DAYS["adult"]):
        self.member, self.title = member, title
        self.days = min(days, LOAN_DAYS[member.kind])
