"""Fetching web pages for `http_get`."""
