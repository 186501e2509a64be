"""The `Plugin` object, and what a plugin asks of Wakeful through it."""
