class Invoice:
    def __init__(self, net):
        self.net = net

    def total(self):
        return self.net * 120 // 100


class CreditNote(Invoice):
    def total(self):
        return -super().total()


class Basket:
    def __init__(self, prices):
        self.prices = prices

    def total(self):
        return sum(self.prices)
