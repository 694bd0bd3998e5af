import calendar


def add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    last = calendar.monthrange(day.year, month + 1)[1]
    return day.replace(year=year, month=month + 1, day=min(day.day, last))
