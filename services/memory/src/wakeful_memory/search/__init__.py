"""Answering a query: gathering candidates, and ranking them."""
