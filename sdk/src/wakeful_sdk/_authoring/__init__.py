"""Making, building and installing plugins."""
