from bank.operations import deposit

__all__ = ["deposit"]
