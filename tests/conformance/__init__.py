"""One plugin in Python, Lua and Go, and one suite for all three."""
