from bank.errors import Refused


def deposit(account, cents):
    if cents <= 0:
        raise Refused("B1")
    if account.get("frozen"):
        raise Refused("B3")
    account["balance"] += cents
    account["history"].append(cents)
