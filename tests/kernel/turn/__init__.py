"""Calls to the model, and what follows when they fail."""
