"""The work in the background: distilling facts, and filling in vectors."""
