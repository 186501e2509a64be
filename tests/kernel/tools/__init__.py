"""Choosing, finding and calling tools."""
