from sales.documents import Invoice

COLUMNS = {"net": "net", "total": "total"}


def row(invoice):
    values = {heading: getattr(invoice, name) for heading, name in COLUMNS.items()}
    return {heading: value() if callable(value) else value for heading, value in values.items()}


def check_out(basket):
    invoice = Invoice(basket.total())
    return f"total {invoice.total()}"


def largest(invoices):
    return max(invoices, key=Invoice.total)
