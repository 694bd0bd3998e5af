def export_customers(customers):
    lines = ["name,city"]
    for customer in customers:
        lines.append(",".join([customer["name"], customer["city"]]))
    return "\n".join(lines) + "\n"
