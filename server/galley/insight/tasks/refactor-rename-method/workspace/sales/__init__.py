"""Invoices and baskets."""
