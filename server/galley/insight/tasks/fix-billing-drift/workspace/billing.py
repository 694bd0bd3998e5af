from dates import add_months

MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def billing_dates(signed_up, plan, count):
    """The first `count` dates, starting with the day of signing up."""
    dates, day = [], signed_up
    for _ in range(count):
        dates.append(day)
        day = add_months(day, MONTHS[plan])
    return dates


def next_billing_date(signed_up, plan, today):
    """The first date after `today`."""
    day = signed_up
    while day <= today:
        day = add_months(day, MONTHS[plan])
    return day
