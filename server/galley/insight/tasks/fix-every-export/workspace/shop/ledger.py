SEPARATOR = ";"


def for_accountant(entries):
    """Their spreadsheet is German, so its comma-separated values are separated by semicolons."""
    text = ""
    for account, note in entries:
        text += account + SEPARATOR + note + "\r\n"
    return text
