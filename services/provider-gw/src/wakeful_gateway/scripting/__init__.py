"""Lua adapters, and the sandbox that they run in."""
