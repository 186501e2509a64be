"""How well and how fast memory searches."""
