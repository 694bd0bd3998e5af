def order_label(order):
    return ",".join([str(order["id"]), order["item"]])


def download(orders):
    """The body of orders.csv."""
    return "".join(f"{order['id']},{order['item']},{order['price']:.2f}\n" for order in orders)
