"""Marks outside text for the model."""
