"""Residents and triage."""
